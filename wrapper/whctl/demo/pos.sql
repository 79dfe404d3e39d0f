-- The stores' database. It keeps no history: every change overwrites a row.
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
    points integer,
    updated_at text
);

create table receipts (
    receipt_id integer primary key,
    store_id integer,
    customer_id integer,
    sold_at text,
    status text,
    tender text,
    is_self_checkout integer,
    updated_at text
);

create table receipt_lines (
    receipt_id integer,
    line_number integer,
    product_id integer,
    quantity integer,
    unit_price numeric,
    unit_cost numeric,
    updated_at text,
    primary key (receipt_id, line_number)
);

create table suppliers (supplier_id integer primary key, name text, terms_days integer);

create table purchase_orders (
    purchase_order_id integer primary key,
    supplier_id integer,
    store_id integer,
    product_id integer,
    ordered_on text,
    units integer,
    unit_cost numeric,
    updated_at text
);

create table shipments (
    shipment_id integer primary key,
    purchase_order_id integer,
    shipped_on text,
    received_on text,
    units integer,
    updated_at text
);

create table write_offs (
    write_off_id integer primary key,
    store_id integer,
    product_id integer,
    counted_on text,
    units integer
);
