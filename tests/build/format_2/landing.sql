-- A landing as whctl 0.2.0 left it, after two refreshes of the project in test_upgrading.py.
create schema _whctl;
create schema files;
create sequence _whctl.batch_ids start 5;
CREATE TABLE _whctl.batches(batch_id BIGINT NOT NULL, table_id VARCHAR NOT NULL, delivery_id BIGINT NOT NULL, files VARCHAR, digest VARCHAR, as_of TIMESTAMP NOT NULL, extracted_at TIMESTAMP NOT NULL, is_full BOOLEAN NOT NULL, is_dated BOOLEAN NOT NULL, read_in BIGINT NOT NULL, rows_read BIGINT NOT NULL, rows_new BIGINT NOT NULL, rows_changed BIGINT NOT NULL, rows_deleted BIGINT NOT NULL, rows_rejected BIGINT NOT NULL, "cursor" VARCHAR, load_id BIGINT, is_read_again BOOLEAN);
insert into _whctl."batches" values
    ('1', 'files.customer', '1', 'customer.csv', 'a47930da386b6aa5f798fd42a97980ac860251fc0ad2131d1ba6595cbfa88581', '2025-01-01 00:00:00', '2026-12-31 15:58:21.264333', 'true', 'false', '1', '1', '1', '0', '0', '0', '["compare", null]', '1', 'true'),
    ('2', 'files.orders', '2', 'orders.csv', '59f9c556a928bfbade2abd643fe7e877281f45894cbfca894decd3d877a5d8a1', '2025-01-01 00:00:00', '2026-12-31 15:58:21.512807', 'true', 'false', '2', '2', '2', '0', '0', '0', '["compare", null]', '1', 'true'),
    ('3', 'files.customer', '3', 'customer.csv', 'cbe0a3063c2b9dde4375456a53b360e5173446a435ce8d99b5c13d1d981d04ca', '2025-02-01 00:00:00', '2026-12-31 15:58:32.097506', 'true', 'false', '3', '2', '1', '1', '0', '0', '["compare", null]', '2', 'false'),
    ('4', 'files.orders', '4', 'orders.csv', 'bf55de687fcdcda6c91d73b4ac03e676bde28679441304f05eaaddeb8f39e2f3', '2025-02-01 00:00:00', '2026-12-31 15:58:32.525894', 'true', 'false', '4', '4', '1', '0', '0', '1', '["compare", null]', '2', 'false');
CREATE TABLE _whctl.files(table_id VARCHAR NOT NULL, "name" VARCHAR NOT NULL, signature VARCHAR NOT NULL, digest VARCHAR NOT NULL, delivery_id BIGINT);
insert into _whctl."files" values
    ('files.customer', 'customer.csv', '10127061:20:1798729111472861766:1798732711470183020', '4c3a0e1a6bc39fe7c734672d923166e7e78f4240209f2ae0439fe86ba1813451', null),
    ('files.orders', 'orders.csv', '10127062:90:1798729111473062992:1798732711473036140', 'e90d3262dab86833e60de1b3f58ae985d99a38228a982c4d9500dde8ef85425d', null);
CREATE TABLE _whctl.fills(batch_id BIGINT NOT NULL, column_name VARCHAR NOT NULL, row_batch_id BIGINT NOT NULL, seq BIGINT, was VARCHAR);
CREATE TABLE _whctl.holds(batch_id BIGINT NOT NULL, "key" VARCHAR, record VARCHAR);
insert into _whctl."holds" values
    ('4', '["4"]', null);
CREATE TABLE _whctl.landing(format_version INTEGER, landing_id UUID);
insert into _whctl."landing" values
    ('2', 'be876ea3-8613-4fcc-88b3-e9a18b6b95d9');
CREATE TABLE _whctl.loads(load_id BIGINT NOT NULL, command VARCHAR NOT NULL, started_at TIMESTAMP NOT NULL, ended_at TIMESTAMP, outcome VARCHAR, cause VARCHAR);
insert into _whctl."loads" values
    ('1', 'refresh', '2026-12-31 15:58:20.878792', '2026-12-31 15:58:31.350948', 'published', null),
    ('2', 'refresh', '2026-12-31 15:58:31.49656', '2026-12-31 15:58:36.413583', 'published', null);
CREATE TABLE _whctl.places(batch_id BIGINT NOT NULL, first_seq BIGINT NOT NULL, last_seq BIGINT NOT NULL, file VARCHAR NOT NULL, first_line BIGINT);
insert into _whctl."places" values
    ('1', '1', '1', 'customer.csv', '2'),
    ('2', '1', '2', 'orders.csv', '2'),
    ('3', '2', '3', 'customer.csv', '2'),
    ('4', '3', '5', 'orders.csv', '2');
CREATE TABLE _whctl.reject_changes(batch_id BIGINT NOT NULL, reject UUID NOT NULL, file VARCHAR, line BIGINT, was_open BOOLEAN NOT NULL, is_open BOOLEAN NOT NULL);
CREATE TABLE _whctl.rejects(table_id VARCHAR NOT NULL, batch_id BIGINT NOT NULL, "scope" VARCHAR NOT NULL, file VARCHAR, line BIGINT, column_name VARCHAR, "text" VARCHAR, reason VARCHAR NOT NULL, record VARCHAR NOT NULL, occurrence BIGINT NOT NULL, is_open BOOLEAN NOT NULL);
insert into _whctl."rejects" values
    ('files.orders', '4', '', 'orders.csv', '5', 'amount', 'lots', 'not a number', '["4","1","2025-03-01","lots"]', '1', 'true');
CREATE TABLE _whctl.seals(batch_id BIGINT NOT NULL, row_count BIGINT NOT NULL, hashes UBIGINT NOT NULL, rehashes UBIGINT NOT NULL, seqs BIGINT NOT NULL, "method" UBIGINT NOT NULL, accepted_at TIMESTAMP);
insert into _whctl."seals" values
    ('1', '1', '2600110517898332558', '1223975876394836526', '1', '3723519657593359399', null),
    ('2', '2', '18128324898569620919', '16452069797343526079', '3', '3723519657593359399', null),
    ('3', '2', '573020052204398678', '9380835534303360093', '1', '3723519657593359399', null),
    ('4', '1', '6225137498810197247', '16850550217875217600', '5', '3723519657593359399', null);
CREATE TABLE _whctl.shipped(table_id VARCHAR NOT NULL, shape VARCHAR NOT NULL, batch_id BIGINT NOT NULL, row_count BIGINT NOT NULL, checksum HUGEINT NOT NULL);
CREATE TABLE _whctl."tables"(table_id VARCHAR NOT NULL, layout VARCHAR NOT NULL, read_with VARCHAR, checked_at TIMESTAMP);
insert into _whctl."tables" values
    ('files.customer', '{"place": ["files", "customer"], "origin": "eb1932ef02f08d32b23a66bcf026a15a0ef108aafad4bda2758316c0a6f5a693", "technique": "other than append or feed", "key": ["id"], "types": {"id": "integer", "town": "varchar"}, "source_names": {"id": ["id"], "town": ["town"]}, "timezone": "UTC", "project_timezone": "UTC", "history_id": "b03a0374e8cc433295cea76a365af015", "revision": 0, "retired": {}, "unfilled": {}, "with_offsets": [], "source_types": {}, "must_read_again": false}', '144c9e760825f83360326feba4c88e1562ea9b4f8b4ca517bc81bdbecc25b784', '2026-12-31 15:58:31.610874'),
    ('files.orders', '{"place": ["files", "orders"], "origin": "85bcd26eddfff2cc11f97cd9af6907ae8c1cdb1a2dccff6934ac307383ebbf40", "technique": "other than append or feed", "key": ["n"], "types": {"n": "integer", "id": "integer", "day": "date", "amount": "integer"}, "source_names": {"n": ["n"], "id": ["id"], "day": ["day"], "amount": ["amount"]}, "timezone": "UTC", "project_timezone": "UTC", "history_id": "7e30c781f48a47e9b1983afadbbec65e", "revision": 0, "retired": {}, "unfilled": {}, "with_offsets": [], "source_types": {}, "must_read_again": false}', 'ab736af7a69f4e2b30a39b387af2868e6a070c25847111f6d6749a6fa421ef08', '2026-12-31 15:58:31.610874');
CREATE TABLE _whctl.undone_batches(batch_id BIGINT, table_id VARCHAR, delivery_id BIGINT, files VARCHAR, digest VARCHAR, as_of TIMESTAMP, extracted_at TIMESTAMP, is_full BOOLEAN, is_dated BOOLEAN, read_in BIGINT, rows_read BIGINT, rows_new BIGINT, rows_changed BIGINT, rows_deleted BIGINT, rows_rejected BIGINT, "cursor" VARCHAR, load_id BIGINT, is_read_again BOOLEAN, undone_in BIGINT, shelf VARCHAR, awaits_replay BOOLEAN, left_out_under VARCHAR);
CREATE TABLE _whctl.undone_fills(batch_id BIGINT, column_name VARCHAR, row_batch_id BIGINT, seq BIGINT, was VARCHAR);
CREATE TABLE _whctl.undone_holds(batch_id BIGINT, "key" VARCHAR, record VARCHAR);
CREATE TABLE _whctl.undone_places(batch_id BIGINT, first_seq BIGINT, last_seq BIGINT, file VARCHAR, first_line BIGINT);
CREATE TABLE _whctl.undone_reject_changes(batch_id BIGINT, reject UUID, file VARCHAR, line BIGINT, was_open BOOLEAN, is_open BOOLEAN);
CREATE TABLE _whctl.undone_rejects(table_id VARCHAR, batch_id BIGINT, "scope" VARCHAR, file VARCHAR, line BIGINT, column_name VARCHAR, "text" VARCHAR, reason VARCHAR, record VARCHAR, occurrence BIGINT, is_open BOOLEAN);
CREATE TABLE _whctl.undone_seals(batch_id BIGINT, row_count BIGINT, hashes UBIGINT, rehashes UBIGINT, seqs BIGINT, "method" UBIGINT, accepted_at TIMESTAMP);
CREATE TABLE _whctl.undone_withdrawn(table_id VARCHAR, seq BIGINT, batch_id BIGINT);
CREATE TABLE _whctl.withdrawn(table_id VARCHAR NOT NULL, seq BIGINT NOT NULL, batch_id BIGINT NOT NULL);
CREATE TABLE files.customer(id INTEGER, town VARCHAR, _op VARCHAR, _changed_at TIMESTAMP, _batch_id BIGINT, _seq BIGINT);
insert into files."customer" values
    ('2', 'Ayr', 'upsert', '2025-01-01 00:00:00', '1', '1'),
    ('1', 'Rye', 'upsert', '2025-02-01 00:00:00', '3', '2'),
    ('2', 'Ely', 'upsert', '2025-02-01 00:00:00', '3', '3');
CREATE TABLE files.orders(n INTEGER, id INTEGER, "day" DATE, amount INTEGER, _op VARCHAR, _changed_at TIMESTAMP, _batch_id BIGINT, _seq BIGINT);
insert into files."orders" values
    ('1', '2', '2025-01-05', '10', 'upsert', '2025-01-01 00:00:00', '2', '1'),
    ('2', '9', '2025-01-06', '20', 'upsert', '2025-01-01 00:00:00', '2', '2'),
    ('3', '2', '2025-03-01', '40', 'upsert', '2025-02-01 00:00:00', '4', '5');
