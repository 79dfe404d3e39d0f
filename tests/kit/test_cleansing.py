import json
from datetime import date
from decimal import Decimal

import yaml

from harness import END, at, error_of

PEOPLE = """{{ cleanse('stg_people', key='id',
    dummies={'phone': ['000-0000', "don't know"], 'age': [-1]},
    split={'name': 'name', 'home': {'as': 'us_address', 'prefix': 'home_'}},
    decode={'sex': {'with': 'genders', 'source': 'crm', 'into': 'gender'}, 'home_state': {'with': 'states', 'else': 'keep'}},
    defaults={'tier': "Nobody's"},
    rules={
        'plausible age': {'column': 'age', 'min': 0, 'max': MOST},
        'known tier': {'column': 'tier', 'in': ["Nobody's", 'Gold'], 'else': 'warn'},
        'postcode in state': {'column': ['home_state', 'home_postcode'], 'in': 'postcodes', 'key': ['state', 'postcode']},
        'low is not above high': 'low <= high',
        'has a phone number': {'column': 'phone', 'matches': '\\\\d{3}-\\\\d{4}', 'else': 'stop'},
    }) }}"""
HEADER = "id,name,home,sex,phone,age,tier,low,high,stamp"
ANA = '1,"de la Vega, Dr. Ana Q.","12 N Main St Apt 4B, Trenton, N.J. 08608",f,000-0000,-1,,1,1,2025-01-01'
BO = '2,Bo Lind Jr.,"PO Box 7, Salem, OR 97301",1,{phone},{age},Gold,1,2,{stamp}'
CY = "3,Cy Ash,nowhere,X,Don't Know,40,Tin,{low},2,{stamp}"
DI = '4,Di Moor,"1 Elm St, Salem, OR 08608",M,555-0104,130,Gold,,,2025-01-01'


def seed(wh, name, *lines, **types):
    wh.write(f"seeds/{name}.csv", "\n".join(lines) + "\n")
    wh.write(f"seeds/{name}.yml", yaml.safe_dump({"seeds": [{"name": name, "config": {"column_types": types}}]}))


def rejects(wh, *options):
    rows = json.loads(wh.run("rejects", "--format", "json", *options).out)
    return sorted((row["table"], row["line"], row["column"], row["text"], row["reason"]) for row in rows)


def test_rules_warn_quarantine_and_stop_and_a_fix_at_either_end_loads_the_row(wh):
    text = dict.fromkeys(["name", "home", "sex", "phone", "tier"], "varchar")
    columns = dict.fromkeys(["id", "age", "low", "high"], "integer") | text | {"stamp": "timestamp"}
    wh.declare("people", columns, capture="compare", key="id", changed_at="stamp")
    wh.stage("people", "select * rename (stamp as touched) from {source}")
    wh.model("stg_clean", PEOPLE.replace("MOST", "120"))
    wh.dimension("person", "id", "stg_clean")
    seed(wh, "genders", "source,code,value", "crm,1,Male", "shop,1,Female", ",1,Other", ",F,Female", ",M,Male")
    seed(wh, "states", "code,value", "N.J.,NJ")
    seed(wh, "postcodes", "state,postcode", "NJ,08608", "OR,97301", postcode="varchar")
    first = {"stamp": "2025-01-01"}
    wh.csv("people.csv", HEADER, ANA, BO.format(phone="555-0102", age=30, **first), CY.format(low=1, **first), DI)
    warnings = wh.run("refresh").err
    assert '1 row breaks the rule "plausible age", such as id = ["4"]: 130. Quarantined' in warnings
    assert wh.query("""
        select title, given_name, middle_name, family_name, name_suffix, gender, phone, age, tier,
            home_street_number, home_street, home_unit, home_city, home_state, home_postcode
        from dim_person where id > 0 order by id""") == [
        ("Dr.", "Ana", "Q.", "de la Vega", None, "Female", None, None, "Nobody's", "12", "N Main St", "Apt 4B", "Trenton", "NJ", "08608"),
        (None, "Bo", None, "Lind", "Jr.", "Male", "555-0102", 30, "Gold", None, "PO Box 7", None, "Salem", "OR", "97301"),
        (None, "Cy", None, "Ash", None, None, None, 40, "Tin", None, None, None, None, None, None),
    ]  # fmt: skip
    assert rejects(wh, "files.people") == [
        ("files.people", 4, "home", "nowhere", 'loaded, though it breaks the rule "home can be split" of stg_clean'),
        ("files.people", 4, "sex", "X", 'loaded, though it breaks the rule "sex is a code in genders" of stg_clean'),
        ("files.people", 4, "tier", "Tin", 'loaded, though it breaks the rule "known tier" of stg_clean'),
        ("files.people", 5, "age", "130", 'quarantined by the rule "plausible age" of stg_clean'),
        (
            "files.people",
            5,
            "home_state, home_postcode",
            "OR, 08608",
            'quarantined by the rule "postcode in state" of stg_clean',
        ),
    ]

    wh.csv(
        "people.csv",
        HEADER,
        ANA,
        BO.format(phone="5550102", age=30, stamp="2025-02-01"),
        CY.format(low=3, stamp="2025-02-01"),
        DI,
    )
    assert '1 row breaks the rule "has a phone number", such as id = ["2"]: 5550102.' in error_of(
        wh.run("refresh", status=1), "stg_clean"
    )

    wh.csv(
        "people.csv",
        HEADER,
        ANA,
        BO.format(phone="555-0102", age=31, stamp="2025-03-01"),
        CY.format(low=3, stamp="2025-02-01"),
        DI,
    )
    assert '1 row breaks the rule "plausible age"' in wh.run("refresh").err
    versions = "select id, age, low, valid_from, valid_to from dim_person where id > 1 order by all"
    bo = [(2, 30, 1, at("2025-01-01"), at("2025-03-01")), (2, 31, 1, at("2025-03-01"), END)]
    assert wh.query(versions) == [*bo, (3, 40, 1, at("2025-01-01"), END)]
    assert wh.recomputed("stg_clean") == 2
    assert ("low, high", "3, 2") in [row[2:4] for row in rejects(wh)]
    assert "5550102" in [row[3] for row in set(rejects(wh, "--all")) - set(rejects(wh))]

    wh.csv(
        "people.csv",
        HEADER,
        ANA,
        BO.format(phone="555-0102", age=31, stamp="2025-04-01"),
        CY.format(low=2, stamp="2025-04-01"),
        DI,
    )
    wh.run("refresh")
    cy = [(3, 40, 1, at("2025-01-01"), at("2025-04-01")), (3, 40, 2, at("2025-04-01"), END)]
    assert wh.query(versions) == bo + cy
    assert [row[2] for row in rejects(wh) if "quarantined" in row[4]] == ["age", "home_state, home_postcode"]

    wh.model("stg_clean", PEOPLE.replace("MOST", "130"))
    seed(wh, "postcodes", "state,postcode", "NJ,08608", "OR,97301", "OR,08608", postcode="varchar")
    wh.run("refresh")
    assert wh.query(versions) == [*bo, *cy, (4, 130, None, at("2025-01-01"), END)]
    assert not [row for row in rejects(wh) if "quarantined" in row[4]]


def test_amounts_take_the_rate_of_their_day_in_the_projects_zone_and_a_missing_one_stops_the_load(wh):
    wh.timezone("America/Chicago")
    wh.declare("orders", {"id": "integer", "placed": "timestamp", "currency": "varchar"}, capture="compare", key="id")
    lines = {"id": "integer", "amount": "decimal(10,2)", "weight": "double", "unit": "varchar"}
    wh.declare("lines", lines, capture="compare", key="id")
    wh.stage("orders")
    wh.stage("lines")
    wh.model("stg_joined", "{{ header_lines('stg_orders', 'stg_lines', grain='id', on='id') }}")
    wh.model(
        "stg_sales",
        """{{ cleanse('stg_joined', key='id', units={'weight': {'unit': 'unit', 'to': 'lb', 'with': 'units', 'decimals': 3}},
            currencies={'amount': {'currency': 'currency', 'at': 'placed', 'to': 'USD', 'with': 'rates'}}) }}""",
    )
    wh.fact("sales", grain="id", measures=["amount_usd"])
    wh.declare("quotes", {"currency": "varchar", "valid_from": "timestamp", "rate": "integer"}, capture="static")
    wh.csv("quotes.csv", "currency,valid_from,rate", "EUR,2025-01-01 00:00,1", "EUR,2025-01-31 23:00,2")
    wh.stage("quotes")
    wh.fact("quotes", grain="_row_id")
    quoted = {"amount": {"currency": "currency", "at": "placed", "to": "USD", "with": "fct_quotes"}}
    wh.model("stg_quoted", f"{{{{ cleanse('stg_joined', key='id', currencies={quoted}) }}}}")
    seed(wh, "units", "unit,base,factor", "kg,kg,1", "lb,kg,0.45359237", "l,l,1")
    rates = ["currency,valid_from,valid_to,rate", "EUR,2025-01-01,,1.10", "EUR,2025-02-01,2025-03-01,1.25"]
    seed(wh, "rates", *rates)
    orders = ["id,placed,currency", "1,2025-01-31 23:30,EUR", "2,2025-02-01 00:00,eur", "3,2020-01-01 00:00,USD"]
    wh.csv("orders.csv", *orders, "4,2025-03-01 00:00,EUR")
    wh.csv("lines.csv", "id,amount,weight,unit", "1,10.05,1,kg", "2,10.02,2,lb", "3,7.00,,", "4,1.00,,l")
    error = error_of(wh.run("refresh", status=1), "stg_sales")
    assert 'the rule "amount has a rate in rates", such as id = ["4"]: EUR on 2025-03-01' in error

    seed(wh, "rates", *rates, "EUR,2025-03-01,,2")
    wh.run("refresh")
    assert wh.query("select amount_usd from staging.stg_quoted where id = 1") == [(Decimal("20.10"),)]
    assert wh.query("select amount_usd, weight_lb from fct_sales order by id") == [
        (Decimal("11.06"), Decimal("2.205")),
        (Decimal("12.53"), Decimal("2.000")),
        (Decimal("7.00"), None),
        (Decimal("2.00"), None),
    ]


def test_a_product_outlives_its_code_and_a_reused_key_is_a_new_member(wh):
    columns = {"code": "varchar", "name": "varchar", "launched": "date", "stamp": "timestamp"}
    wh.declare("items", columns, capture="feed", key="code", changed_at="stamp", op="op", from_="items_*.csv")
    wh.declare("sales", {"id": "integer", "code": "varchar", "day": "date"}, capture="compare", key="id")
    wh.stage("items", "select *, substr(code, 3) as item from {source}")
    wh.stage("sales")
    wh.model("stg_products", "{{ rekeyed('stg_items', key='item', source_key='code') }}")
    wh.dimension("product", "item", "stg_products", type_1=["code"])
    wh.dimension("code", "code", "stg_items", reused_keys=True, type_1=["name"], type_0=["launched"])
    wh.fact("sales", grain="id", occurred_at="day", dimensions={"code_key": {"to": "dim_code"}})
    wh.csv("sales.csv", "id,code,day", "1,W1X,2025-01-15", "2,W1X,2025-02-15", "3,W1X,2025-03-15")
    header = "code,name,launched,stamp,op"
    wh.csv(
        "items_1.csv",
        header,
        "W1M5,Lamp,,2025-01-01,i",
        "W1M5,,,2025-02-02,d",
        "W1X,Fan,2020-01-01,2025-01-01,i",
        "W1X,,,2025-02-01,d",
    )
    wh.run("refresh")
    wh.csv("items_2.csv", header, "W2M5,Lamp,,2025-02-01,i", "W2M5,,,2025-04-01,d", "W1X,Mop,2024-01-01,2025-03-01,i")
    assert "Type 0" not in wh.run("refresh").err
    assert wh.query("select code, name, valid_from, valid_to from dim_product where item = 'M5'") == [
        ("W2M5", "Lamp", at("2025-01-01"), at("2025-04-01"))
    ]
    assert wh.query(
        "select id, name, launched, generation from fct_sales join dim_code using (code_key) order by id"
    ) == [
        (1, "Fan", date(2020, 1, 1), 1),
        (2, "Fan", date(2020, 1, 1), 1),
        (3, "Mop", date(2024, 1, 1), 2),
    ]


def test_a_declaration_that_would_give_wrong_values_fails_with_its_cause(wh):
    wh.declare("t", {"id": "integer", "code": "varchar", "n": "integer", "day": "date"}, capture="compare", key="id")
    wh.csv("t.csv", "id,code,n,day", "1,007,1,2025-01-01")
    wh.stage("t")
    seed(wh, "numbers", "code,value", "1.10,Bond")
    seed(wh, "twice", "code,value", "a,x", "a,y")
    seed(wh, "by_source", "source,code,value", "crm,a,x")
    seed(wh, "units", "unit,base,factor", "kg,kg,1", "l,l,1")
    seed(wh, "rates", "currency,valid_from,rate", "EUR,2025-01-01 09:00:00,1.3", "eur,2025-01-01 17:00:00,1.4")
    mistakes = {
        "currencies={'n': {'from': 'EUR', 'to': 'USD', 'at': 'day', 'with': 'rates'}}": "lists EUR 2025-01-01 twice",
        "rules={'r': {'column': 'code', 'min': 20}}": "which is varchar, with a number",
        "rules={'r': {'column': 'code', 'in': []}}": "nothing `in` its list",
        "defaults={'code': none}": "`none` is not a value",
        "decode={'code': {'with': 'numbers'}}": "must keep code as text",
        "decode={'code': {'with': 'twice'}}": "twice lists a twice",
        "decode={'code': {'with': 'by_source'}}": "needs `source`",
        "decode={'code': {'with': 'stg_t'}}": "is a change log",
        "units={'n': {'from': 'l', 'to': 'kg', 'with': 'units'}}": "has a unit that units can turn into kg",
        "dummies={'id': [1]}": "which is in its key",
        "rules={'r': {'column': 'n'}}": "checks nothing",
        "rules={'r': {'column': 'n', 'min': '1; drop'}}": "is not a number",
        "rules={'r': {'column': 'n', 'max': 1, 'else': 'drop'}}": "is warn, quarantine or stop",
        "split={'code': 'address'}": "name or us_address",
    }
    for number, arguments in enumerate(mistakes):
        wh.model(f"stg_m{number}", f"{{{{ cleanse('stg_t', key='id', {arguments}) }}}}")
    result = wh.run("refresh", status=1)
    for number, cause in enumerate(mistakes.values()):
        assert cause in error_of(result, f"stg_m{number}")
