"""The landing's own tables. Each format is a step from the one before, and a new landing takes every step."""

from whctl.common import sql
from whctl.landing.seals import seal_all

_FORMAT_1 = """
create schema _whctl;

create table _whctl.landing as select 1 as format_version, uuid() as landing_id;

create table _whctl.tables (
    table_id varchar not null,
    layout varchar not null,    -- JSON: see whctl.landing.landed_schema
    read_with varchar,          -- fingerprint of the declaration under which it was last extracted whole
    checked_at timestamp
);

create table _whctl.batches (
    batch_id bigint not null,
    table_id varchar not null,
    delivery_id bigint not null, -- the batch that first landed this file; a correction has the same one
    files varchar,
    digest varchar,
    as_of timestamp not null,
    extracted_at timestamp not null,
    is_full boolean not null,   -- it shows the whole table, as of its date
    is_dated boolean not null,  -- that date is in the file's name
    read_in bigint not null,    -- this batch, or the earlier one that read the same content
    rows_read bigint not null,
    rows_new bigint not null,
    rows_changed bigint not null,
    rows_deleted bigint not null,
    rows_rejected bigint not null,
    cursor varchar              -- JSON: how far a log, a change table or a function has been read
);

create sequence _whctl.batch_ids;

create table _whctl.files (
    table_id varchar not null,
    name varchar not null,
    signature varchar not null,
    digest varchar not null,
    delivery_id bigint          -- null for a mere copy of another file
);

create table _whctl.rejects (
    table_id varchar not null,
    batch_id bigint not null,
    scope varchar not null,     -- what must be read again for it to be fixed: a file, a dated extract, or the table
    file varchar,
    line bigint,
    column_name varchar,
    text varchar,
    reason varchar not null,
    record varchar not null,
    occurrence bigint not null,
    is_open boolean not null
);

-- The keys of a batch's rejected rows, which must not be taken for deletes. `record` is set when the key had to be inferred.
create table _whctl.holds (batch_id bigint not null, key varchar, record varchar);

-- Rows that a correction took back, and the rows that were landed to compensate for them.
create table _whctl.withdrawn (table_id varchar not null, seq bigint not null, batch_id bigint not null);
"""

BATCH_RECORDS = ("batches", "rejects", "holds", "withdrawn", "repeats", "places", "reject_changes", "fills", "seals")
"""The tables that a batch writes beside the log. An undo moves its rows from each to `undone_<table>`."""

_FORMAT_2 = """
-- One for each extract, refresh or undo.
create table _whctl.loads (
    load_id bigint not null,
    command varchar not null,
    started_at timestamp not null,
    ended_at timestamp,
    outcome varchar,            -- extracted, published, unchanged, failed or undone; null if running or killed
    cause varchar
);

alter table _whctl.batches add column load_id bigint;
alter table _whctl.batches add column is_read_again boolean; -- by `--full`, or under a new declaration

-- A batch's rows from `first_seq` to `last_seq` came from this file, a line each: see whctl.landing.row_provenance.
create table _whctl.places (
    batch_id bigint not null,
    first_seq bigint not null,
    last_seq bigint not null,
    file varchar not null,
    first_line bigint
);

-- Earlier rejects that a batch closed, opened again or found on another line, as they were before it.
create table _whctl.reject_changes (
    batch_id bigint not null,
    reject uuid not null,       -- see whctl.landing.journal
    file varchar,
    line bigint,
    was_open boolean not null,
    is_open boolean not null
);

-- The cells of earlier rows that a batch filled, as they were before it. One with no `seq` says that the column was
-- unfilled after batch `row_batch_id`.
create table _whctl.fills (
    batch_id bigint not null,
    column_name varchar not null,
    row_batch_id bigint not null,
    seq bigint,
    was varchar
);

-- A checksum of each batch that landed rows: see whctl.landing.seals.
create table _whctl.seals (
    batch_id bigint not null,
    row_count bigint not null,
    hashes ubigint not null,
    rehashes ubigint not null,
    seqs bigint not null,
    method ubigint not null,
    accepted_at timestamp       -- when `whctl reseal` accepted an edit
);

-- On Trino, what each table's Iceberg log holds. Those rows need not be in this file: see whctl.engines.trino.shipping.
create table _whctl.shipped (
    table_id varchar not null,
    shape varchar not null,
    batch_id bigint not null,
    row_count bigint not null,
    checksum hugeint not null
);

create table _whctl.undone_batches as from _whctl.batches limit 0;
create table _whctl.undone_rejects as from _whctl.rejects limit 0;
create table _whctl.undone_holds as from _whctl.holds limit 0;
create table _whctl.undone_withdrawn as from _whctl.withdrawn limit 0;
create table _whctl.undone_places as from _whctl.places limit 0;
create table _whctl.undone_reject_changes as from _whctl.reject_changes limit 0;
create table _whctl.undone_fills as from _whctl.fills limit 0;
create table _whctl.undone_seals as from _whctl.seals limit 0;

alter table _whctl.undone_batches add column undone_in bigint;     -- the undo's load
alter table _whctl.undone_batches add column shelf varchar;        -- the archive table, in this schema, that keeps its rows
alter table _whctl.undone_batches add column awaits_replay boolean;
alter table _whctl.undone_batches add column left_out_under varchar; -- its files are skipped under this declaration
"""

_FORMAT_3 = """
-- The batch in which each key first came, in the histories that `--restart` gave up. Durable ids follow that order.
create table _whctl.first_batches (
    table_id varchar not null,
    key_text varchar not null,
    batch_id bigint not null,
    restarted_after bigint not null -- the last batch before the restart
);

-- The files in a source's folder that no table reads, so that each is mentioned once.
create table _whctl.unread_files (source varchar not null, names varchar[] not null);

-- The rows that a batch only repeated, each with the row in the log that has its values: see whctl.extract.batch.repeats.
create table _whctl.repeats (table_id varchar not null, batch_id bigint not null, seq bigint not null, repeated_seq bigint not null);
create table _whctl.undone_repeats as from _whctl.repeats limit 0;

-- What pseudonyms are made with. It never leaves this file.
alter table _whctl.landing add column salt varchar;
update _whctl.landing set salt = md5(concat(uuid(), uuid()));

-- Each time that values were erased in place. Their bytes stay in the file until it is compacted.
create table _whctl.erasures (
    erased_at timestamp not null,
    cause varchar not null,
    is_compacted boolean not null,
    masked_table varchar,
    masked_columns varchar[]
);

-- The keys of the rows that are about forgotten people: see whctl.privacy.forgotten. A personal part is its pseudonym.
create table _whctl.forgotten (
    table_id varchar not null,
    key_columns varchar[] not null,
    key varchar[] not null,
    is_by_reference boolean not null, -- it is theirs only because it refers to them
    is_detail boolean not null -- it is theirs only because nobody else refers to it
);

-- The records that match() had joined when their values were blanked, so that they stay one member.
create table _whctl.forgotten_matches (
    node varchar not null,
    source varchar not null,
    source_key varchar not null,
    person varchar not null
);

-- One row once anyone is forgotten. JSON: see whctl.privacy.rules.
create table _whctl.erasure_rules (rules varchar not null);

-- It was a file's delivery, and can still be landed again from its archive table: see whctl.extract.runner.redelivery.
alter table _whctl.undone_batches add column can_redeliver boolean;
"""

_STEPS = (_FORMAT_1, _FORMAT_2, _FORMAT_3)
FORMAT_VERSION = len(_STEPS)


def migrate(con: sql.Connection, version: int) -> None:
    """Upgrades the landing from this format version, or creates its tables if that is 0.

    It is one transaction, so a crash leaves the older format whole.
    """
    with sql.transaction(con):
        for step in _STEPS[version:]:
            con.execute(step)
        if version == 1:
            seal_all(con)
        con.execute(f"update _whctl.landing set format_version = {FORMAT_VERSION}")
