-- The macros that translated queries call. A macro repeats the SQL of an argument at each use, so each names its arguments
-- through a lambda, as `v`.

-- It fails by a cast, since DuckDB takes its own `error` for volatile, and lets no window be ordered by that.
create temp macro whctl_unless(is_wrong, message, x) as if(if(is_wrong, cast('whctl: ' || message as boolean), true), x, null);

create temp macro whctl_divide(x, y) as
list_transform([{a: x, b: y}], lambda v: whctl_unless(v.b = 0 and v.a is not null, 'division by zero', v.a // v.b))[1];

create temp macro whctl_divide_floats(x, y) as
list_transform([{a: x, b: y}], lambda v: whctl_unless(v.b = 0 and not isnan(v.a), 'division by zero', v.a / v.b))[1];

create temp macro whctl_remainder(x, y) as
list_transform([{a: x, b: y}], lambda v: whctl_unless(v.b = 0 and v.a is not null, 'division by zero', v.a % v.b))[1];

create temp macro whctl_finite(x) as list_transform([x], lambda v: whctl_unless(isinf(v), 'value out of range: overflow', v))[1];

create temp macro whctl_real(x) as list_transform([x], lambda v: whctl_unless(not isfinite(v), 'value out of range', v))[1];

create temp macro whctl_whole(x) as
list_transform([x], lambda v: whctl_unless(v <> floor(v), 'whctl serve takes only a whole number here', cast(v as bigint)))[1];

create temp macro whctl_matching(x, pattern, message) as
list_transform([x], lambda v: whctl_unless(not regexp_full_match(v, pattern), message, v))[1];

-- DuckDB counts a start of less than one from the end.
create temp macro whctl_substring(x, start, size) as
list_transform([{text: x, start: cast(start as bigint), size: size}], lambda v: case
    when whctl_unless(v.size < 0, 'negative substring length not allowed', false) then null
    when v.start is not null and v.size is not null
        then substring(v.text, greatest(v.start, 1), greatest(v.size + least(v.start - 1, 0), 0))
end)[1];

create temp macro whctl_split_part(x, separator, place) as
list_transform([{text: x, separator: separator, place: place}], lambda v: case
    when v.text is null or v.separator is null or v.place is null then null
    when whctl_unless(v.place = 0, 'field position must not be zero', false) then null
    when v.separator = '' then if(abs(v.place) = 1, v.text, '')
    else split_part(v.text, v.separator, v.place)
end)[1];

-- It keeps the offset, so the two hours of one name, when clocks go back, stay apart.
create temp macro whctl_clock_trunc(unit, x) as
list_transform([x], lambda v:
    v - to_microseconds(epoch_us(cast(v as timestamp)) - epoch_us(date_trunc(unit, cast(v as timestamp)))))[1];

-- PostgreSQL adds the months, then the days, then the time, whatever their signs. Across a change of clocks, the order matters.
create temp macro whctl_later(x, span) as
list_transform([{start: x, span: span}], lambda v: v.start + to_months(cast(year(v.span) * 12 + month(v.span) as integer))
    + to_days(cast(day(v.span) as integer)) + to_microseconds((hour(v.span) * 60 + minute(v.span)) * 60000000 + microsecond(v.span)))[1];

-- PostgreSQL takes a year for 365.25 days, and any other month for 30.
create temp macro whctl_microseconds(x) as
list_transform([x], lambda v: ((year(v) * 8766 + month(v) * 720 + day(v) * 24 + hour(v)) * 60 + minute(v)) * 60000000 + microsecond(v))[1];

-- PostgreSQL gives a quotient of numerics at least 16 significant digits, so its scale depends on its value, and no decimal of
-- DuckDB's holds it. From here on, it is a struct of its `units` and its `scale`. An overflow is an error, and never a rounding.

-- A double holds each power of ten up to 10 ** 22 exactly.
create temp macro whctl_ten_to(n) as whctl_unless(
    n < 0, 'value out of range: too many decimal places',
    cast(10 ** least(n, 19) as hugeint) * cast(10 ** greatest(n - 19, 0) as hugeint));

create temp macro whctl_exact(x) as
list_transform([cast(x as varchar)], lambda v:
    if(v is null, null, {units: cast(replace(v, '.', '') as hugeint), scale: cast(length(split_part(v, '.', 2)) as integer)}))[1];

create temp macro whctl_as_text(x) as
list_transform([x], lambda v: if(v.units < 0, '-', '') || cast(abs(v.units) // whctl_ten_to(v.scale) as varchar)
    || if(v.scale = 0, '', '.' || lpad(cast(abs(v.units) % whctl_ten_to(v.scale) as varchar), v.scale, '0')))[1];

-- Gives a struct that sorts and compares as the number does.
create temp macro whctl_ordered(x, places) as
list_transform([x], lambda v: if(v is null, null, {
    whole: v.units // whctl_ten_to(v.scale), part: v.units % whctl_ten_to(v.scale) * whctl_ten_to(places - v.scale)}))[1];

-- Puts together the sums of the two parts that whctl_ordered gives at 28 places.
create temp macro whctl_total(wholes, parts, places) as
list_transform([{wholes: wholes, parts: parts, places: places}], lambda v: if(v.wholes is null, null, {
    units: v.wholes * whctl_ten_to(v.places) + v.parts // whctl_ten_to(28 - v.places), scale: v.places}))[1];

create temp macro whctl_add(x, y) as
list_transform([{a: x, b: y}], lambda v: if(v.a is null or v.b is null, null, {
    units: v.a.units * whctl_ten_to(greatest(v.b.scale - v.a.scale, 0)) + v.b.units * whctl_ten_to(greatest(v.a.scale - v.b.scale, 0)),
    scale: greatest(v.a.scale, v.b.scale)}))[1];

create temp macro whctl_multiply(x, y) as
list_transform([{a: x, b: y}], lambda v:
    if(v.a is null or v.b is null, null, {units: v.a.units * v.b.units, scale: v.a.scale + v.b.scale}))[1];

create temp macro whctl_absolute(x) as list_transform([x], lambda v: if(v is null, null, {units: abs(v.units), scale: v.scale}))[1];

-- Cuts a number to so many places, which may be fewer than none, in one `way`: round, trunc, floor or ceil.
create temp macro whctl_cut(x, places, way) as
list_transform(list_transform(
    [x],
    lambda v: {units: v.units * whctl_ten_to(greatest(places - v.scale, 0)), step: whctl_ten_to(greatest(v.scale - places, 0))}),
    lambda v: if(v.units is null, null, {
        units: whctl_ten_to(greatest(-places, 0)) * (v.units // v.step + case way
            when 'round' then if(2 * abs(v.units % v.step) >= v.step, sign(v.units), 0)
            when 'floor' then if(v.units % v.step < 0, -1, 0)
            when 'ceil' then if(v.units % v.step > 0, 1, 0)
            else 0 end),
        scale: greatest(places, 0)}))[1];

-- PostgreSQL keeps a number in digits of base 10,000. These give the place of the first, and that digit.
create temp macro whctl_weight(x) as if(x.units = 0, 0, (length(cast(abs(x.units) as varchar)) - x.scale + 399) // 4 - 100);

create temp macro whctl_leading(x) as
cast(left(cast(abs(x.units) as varchar) || '000', (length(cast(abs(x.units) as varchar)) - x.scale + 399) % 4 + 1) as integer);

-- The scale is that of select_div_scale in PostgreSQL's numeric.c. The digits come by long division in two steps, so that
-- the products fit in 38. Without `are_scales_exact`, it refuses a quotient whose scale the operands' would decide.
create temp macro whctl_quotient(x, y, are_scales_exact) as
list_transform(list_transform(list_transform(list_transform(list_transform(list_transform(
    [{a: x, b: y}],
    lambda v: {
        a: v.a, b: v.b, least: greatest(v.a.scale, v.b.scale),
        usual: 16 - 4 * (whctl_weight(v.a) - whctl_weight(v.b) - if(whctl_leading(v.a) <= whctl_leading(v.b), 1, 0))}),
    lambda v: {
        sign: sign(v.a.units) * sign(v.b.units), a: abs(v.a.units), shift: greatest(v.usual, v.least) + v.b.scale - v.a.scale,
        b: whctl_unless(v.b.units = 0 and v.a is not null, 'division by zero', nullif(abs(v.b.units), 0)),
        scale: whctl_unless(not are_scales_exact and v.a.units <> 0 and v.usual < v.least,
            'value out of range: cast the operands to numeric(p, s)', greatest(v.usual, v.least))}),
    lambda v: {v: v, first: whctl_ten_to(v.shift // 2), second: whctl_ten_to(v.shift - v.shift // 2)}),
    lambda w: {v: w.v, second: w.second, whole: w.v.a // w.v.b * w.first + w.v.a % w.v.b * w.first // w.v.b,
        rest: w.v.a % w.v.b * w.first % w.v.b * w.second}),
    lambda w: {units: w.v.sign * (w.whole * w.second + w.rest // w.v.b + if(2 * (w.rest % w.v.b) >= w.v.b, 1, 0)),
        scale: cast(w.v.scale as integer)}),
    lambda v: if(v.units is null, null, v))[1];
