-- The tills' database. It keeps no history: every change overwrites a row.
create table simulator (seed integer, scale real, days integer);

create table departments (department_id integer primary key, name text);

create table categories (category_id integer primary key, name text, department_id integer, updated_at text);

create table customers (
    customer_id integer primary key,
    card_number text,
    birth_date text,
    phone text,
    city text,
    state_code text,
    tier text,
    updated_at text
);

create table receipts (
    receipt_id integer primary key,
    store_id integer,
    customer_id integer,
    sold_at text,
    status text,
    updated_at text
);

create table receipt_lines (
    receipt_id integer,
    line_number integer,
    product_id integer,
    quantity integer,
    unit_price numeric,
    updated_at text,
    primary key (receipt_id, line_number)
);
