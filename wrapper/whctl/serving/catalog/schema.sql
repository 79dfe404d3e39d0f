-- The catalogs have the columns of PostgreSQL 15's, and each default is what a plain table has there.
-- A name that starts with `information_schema_` is in that schema.

create type oid_ as uinteger;

create table pg_namespace (oid oid_, nspname text, nspowner oid_ default 10, nspacl text[]);
insert into pg_namespace (oid, nspname) values (11, 'pg_catalog'), (13000, 'information_schema'), (2200, 'main');

create table pg_class (
    oid oid_, relname text, relnamespace oid_ default 2200, reltype oid_ default 0, reloftype oid_ default 0,
    relowner oid_ default 10, relam oid_ default 2, relfilenode oid_ default 0, reltablespace oid_ default 0, relpages int default 0,
    reltuples real default -1, relallvisible int default 0, reltoastrelid oid_ default 0, relhasindex bool default false,
    relisshared bool default false, relpersistence text default 'p', relkind text default 'r', relnatts int2, relchecks int2 default 0,
    relhasrules bool default false, relhastriggers bool default false, relhassubclass bool default false,
    relrowsecurity bool default false, relforcerowsecurity bool default false, relispopulated bool default true,
    relreplident text default 'd', relispartition bool default false, relrewrite oid_ default 0, relacl text[], reloptions text[],
    relpartbound text);

create table pg_attribute (
    attrelid oid_, attname text, atttypid oid_, attstattarget int default -1, attlen int2, attnum int2, attndims int default 0,
    attcacheoff int default -1, atttypmod int, attbyval bool default false, attalign text default 'i', attstorage text default 'p',
    attcompression text default '', attnotnull bool, atthasdef bool default false, atthasmissing bool default false,
    attidentity text default '', attgenerated text default '', attisdropped bool default false, attislocal bool default true,
    attinhcount int default 0, attcollation oid_ default 0, attacl text[], attoptions text[], attfdwoptions text[]);

create table pg_type (
    oid oid_, typname text, typnamespace oid_ default 11, typowner oid_ default 10, typlen int2 default -1, typbyval bool default false,
    typtype text default 'b', typcategory text, typispreferred bool default false, typisdefined bool default true,
    typdelim text default ',', typrelid oid_ default 0, typelem oid_ default 0, typarray oid_ default 0, typinput text,
    typoutput text, typreceive text, typsend text, typalign text default 'i', typstorage text default 'p', typnotnull bool default false,
    typbasetype oid_ default 0, typtypmod int default -1, typndims int default 0, typcollation oid_ default 0, typdefault text,
    typacl text[]);

create table pg_index (
    indexrelid oid_, indrelid oid_, indnatts int2, indnkeyatts int2, indisunique bool default true,
    indnullsnotdistinct bool default false, indisprimary bool default true, indisexclusion bool default false,
    indimmediate bool default true, indisclustered bool default false, indisvalid bool default true, indcheckxmin bool default false,
    indisready bool default true, indislive bool default true, indisreplident bool default false, indkey int2[], indcollation oid_[],
    indclass oid_[], indoption int2[], indexprs text, indpred text);

create table pg_constraint (
    oid oid_, conname text, connamespace oid_ default 2200, contype text, condeferrable bool default false,
    condeferred bool default false, convalidated bool default true, conrelid oid_, contypid oid_ default 0, conindid oid_,
    conparentid oid_ default 0, confrelid oid_ default 0, confupdtype text default 'a', confdeltype text default 'a',
    confmatchtype text default 's', conislocal bool default true, coninhcount int default 0, connoinherit bool default true,
    conkey int2[], confkey int2[], conbin text);

create table pg_description (objoid oid_, classoid oid_ default 1259, objsubid int, description text);

create table pg_am (oid oid_, amname text, amhandler text, amtype text);
insert into pg_am values (2, 'heap', 'heap_tableam_handler', 't'), (403, 'btree', 'bthandler', 'i');

create table pg_roles (
    oid oid_, rolname text, rolsuper bool default false, rolinherit bool default true, rolcreaterole bool default false,
    rolcreatedb bool default false, rolcanlogin bool default false, rolreplication bool default false, rolconnlimit int default -1,
    rolvaliduntil timestamp, rolbypassrls bool default false);
insert into pg_roles (oid, rolname) values (10, 'whctl');

create table pg_database (
    oid oid_, datname text, datdba oid_ default 10, encoding int default 6, datlocprovider text default 'c',
    datistemplate bool default false, datallowconn bool default true, datconnlimit int default -1, dattablespace oid_ default 1663,
    datcollate text default 'C.UTF-8', datctype text default 'C.UTF-8', daticulocale text, datacl text[]);

create table pg_tablespace (oid oid_, spcname text, spcowner oid_ default 10, spcacl text[], spcoptions text[]);
insert into pg_tablespace (oid, spcname) values (1663, 'pg_default');

create table pg_settings (name text, setting text, unit text);

-- These have no rows.
create table pg_attrdef (oid oid_, adrelid oid_, adnum int2, adbin text);
create table pg_auth_members (roleid oid_, member oid_, grantor oid_, admin_option bool);
create table pg_collation (oid oid_, collname text, collnamespace oid_, collowner oid_, collprovider text, collencoding int);
create table pg_depend (classid oid_, objid oid_, objsubid int, refclassid oid_, refobjid oid_, refobjsubid int, deptype text);
create table pg_enum (oid oid_, enumtypid oid_, enumsortorder real, enumlabel text);
create table pg_event_trigger (oid oid_, evtname text);
create table pg_extension (oid oid_, extname text, extowner oid_, extnamespace oid_, extversion text);
create table pg_foreign_server (oid oid_, srvname text);
create table pg_foreign_table (ftrelid oid_, ftserver oid_, ftoptions text[]);
create table pg_inherits (inhrelid oid_, inhparent oid_, inhseqno int, inhdetachpending bool);
create table pg_matviews (schemaname text, matviewname text, matviewowner text, definition text);
create table pg_opclass (oid oid_, opcmethod oid_, opcname text, opcnamespace oid_, opcintype oid_, opcdefault bool);
create table pg_partitioned_table (partrelid oid_, partstrat text, partattrs int2[]);
create table pg_policy (oid oid_, polname text, polrelid oid_);
create table pg_proc (oid oid_, proname text, pronamespace oid_, proowner oid_, prokind text, prorettype oid_);
create table pg_publication (oid oid_, pubname text);
create table pg_range (rngtypid oid_, rngsubtype oid_, rngmultitypid oid_);
create table pg_rewrite (oid oid_, rulename text, ev_class oid_);
create table pg_sequence (
    seqrelid oid_, seqtypid oid_, seqstart int8, seqincrement int8, seqmax int8, seqmin int8, seqcache int8, seqcycle bool);
create table pg_shdescription (objoid oid_, classoid oid_, description text);
create table pg_statistic_ext (oid oid_, stxrelid oid_, stxname text);
create table pg_trigger (oid oid_, tgrelid oid_, tgname text);
create table pg_views (schemaname text, viewname text, viewowner text, definition text);
create table information_schema_routines (routine_catalog text, routine_schema text, routine_name text, routine_type text);
create table information_schema_views (table_catalog text, table_schema text, table_name text, view_definition text);

create view pg_tables as
select 'main' as schemaname, relname as tablename, 'whctl' as tableowner, cast(null as text) as tablespace,
    relhasindex as hasindexes, relhasrules as hasrules, relhastriggers as hastriggers, relrowsecurity as rowsecurity
from main.pg_class where relkind = 'r';

create view pg_stat_user_tables as
select oid as relid, 'main' as schemaname, relname, cast(reltuples as int8) as n_live_tup from main.pg_class where relkind = 'r';

create view information_schema_character_sets as select 'UTF8' as character_set_name, 'UTF8' as form_of_use;

create view information_schema_schemata as
select datname as catalog_name, nspname as schema_name, 'whctl' as schema_owner from main.pg_namespace, main.pg_database;

create view information_schema_tables as
select datname as table_catalog, 'main' as table_schema, relname as table_name, 'BASE TABLE' as table_type,
    'NO' as is_insertable_into, 'NO' as is_typed
from main.pg_class, main.pg_database where relkind = 'r';

create view information_schema_columns as
select datname as table_catalog, 'main' as table_schema, relname as table_name, attname as column_name,
    cast(attnum as int) as ordinal_position, cast(null as text) as column_default, if(attnotnull, 'NO', 'YES') as is_nullable,
    whctl_format_type(atttypid, -1) as data_type, cast(null as int) as character_maximum_length,
    if(typname = 'text', 1073741824, null) as character_octet_length,
    case typname when 'numeric' then (atttypmod - 4) >> 16 when 'int2' then 16 when 'int4' then 32 when 'int8' then 64
        when 'float4' then 24 when 'float8' then 53 end as numeric_precision,
    case when typname = 'numeric' then 10 when typcategory = 'N' then 2 end as numeric_precision_radix,
    case when typname = 'numeric' then (atttypmod - 4) & 65535 when typname like 'int_' then 0 end as numeric_scale,
    case when typname = 'date' then 0 when typcategory in ('D', 'T') then 6 end as datetime_precision,
    cast(null as text) as character_set_name, cast(null as text) as collation_name, cast(null as text) as domain_name,
    datname as udt_catalog, 'pg_catalog' as udt_schema, typname as udt_name, 'NO' as is_identity, 'NEVER' as is_generated,
    cast(null as text) as generation_expression, 'NO' as is_updatable
from main.pg_attribute
join main.pg_class as class on class.oid = attrelid and relkind = 'r'
join main.pg_type as type on type.oid = atttypid
cross join main.pg_database;

create view information_schema_table_constraints as
select datname as constraint_catalog, 'main' as constraint_schema, conname as constraint_name, datname as table_catalog,
    'main' as table_schema, relname as table_name, if(contype = 'p', 'PRIMARY KEY', 'FOREIGN KEY') as constraint_type,
    'NO' as is_deferrable, 'NO' as initially_deferred, 'YES' as enforced
from main.pg_constraint join main.pg_class as class on class.oid = conrelid cross join main.pg_database;

create view information_schema_key_column_usage as
select datname as constraint_catalog, 'main' as constraint_schema, conname as constraint_name, datname as table_catalog,
    'main' as table_schema, relname as table_name, attname as column_name, list_position(conkey, attnum) as ordinal_position,
    if(contype = 'f', 1, null) as position_in_unique_constraint
from main.pg_constraint
join main.pg_class as class on class.oid = conrelid
join main.pg_attribute on attrelid = conrelid and list_contains(conkey, attnum)
cross join main.pg_database;

create view information_schema_constraint_column_usage as
select datname as table_catalog, 'main' as table_schema, relname as table_name, attname as column_name,
    datname as constraint_catalog, 'main' as constraint_schema, conname as constraint_name
from main.pg_constraint
join main.pg_class as class on class.oid = if(contype = 'f', confrelid, conrelid)
join main.pg_attribute on attrelid = class.oid and list_contains(coalesce(confkey, conkey), attnum)
cross join main.pg_database;

create view information_schema_referential_constraints as
select datname as constraint_catalog, 'main' as constraint_schema, foreign_key.conname as constraint_name,
    datname as unique_constraint_catalog, 'main' as unique_constraint_schema, primary_key.conname as unique_constraint_name,
    'NONE' as match_option, 'NO ACTION' as update_rule, 'NO ACTION' as delete_rule
from main.pg_constraint as foreign_key
join main.pg_constraint as primary_key on primary_key.conrelid = foreign_key.confrelid and primary_key.contype = 'p'
cross join main.pg_database;
