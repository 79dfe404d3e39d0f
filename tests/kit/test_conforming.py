from harness import error_of

STANDARDS = """vars:
  standard_facts:
    revenue: {unit: USD, adds: fully}
    margin: {unit: USD, adds: fully, formula: revenue - cost}
    stock: {unit: each, adds: semi}
"""


def shop(wh):
    wh.write("dbt_project.yml", (wh.root / "dbt_project.yml").read_text().replace("vars:\n", STANDARDS))
    wh.declare(
        "sales", {"id": "integer", "day": "date", "revenue": "integer", "cost": "integer"}, capture="compare", key="id"
    )
    wh.csv("sales.csv", "id,day,revenue,cost", "1,2025-01-01,10,7", "2,2025-01-02,5,1")
    wh.stage("sales")
    wh.fact("sales", grain="id", measures=["revenue", "cost", "margin"])


def test_a_standard_fact_is_computed_from_its_one_formula_and_follows_it(wh):
    shop(wh)
    wh.run("refresh")
    assert wh.query("select margin from fct_sales order by id") == [(3,), (4,)]
    wh.write(
        "dbt_project.yml", (wh.root / "dbt_project.yml").read_text().replace("revenue - cost", "revenue - 2 * cost")
    )
    wh.run("refresh")
    assert wh.query("select margin from fct_sales order by id") == [(-4,), (3,)]


def test_two_meanings_for_one_name_or_a_custom_fact_that_disagrees_fail_the_build(wh):
    shop(wh)
    wh.model("stg_own_margin", "select *, revenue / 2 as margin from {{ ref('stg_sales') }}")
    wh.model("stg_doubled", "select * replace (revenue * 2 as revenue, id * 2 as id) from {{ ref('stg_sales') }}")
    wh.model("undated", "select * replace (nullif(day, '2025-01-01') as day) from {{ ref('fct_sales') }}")
    wh.model("dummy", "select * replace (if(id = 1, day, date '9999-12-31') as day) from {{ ref('fct_sales') }}")
    wh.dimension("sale", "id", "stg_sales")
    wh.fact("own_margin", grain="id", measures=["margin"])
    wh.fact("a", "stg_sales", grain="id", dimensions={"x_key": {"to": "dim_sale"}})
    wh.fact("b", "stg_sales", grain="id", dates={"x_key": "day"})
    wh.fact("c", "stg_sales", grain="id", measures={"id": {"unit": "kg"}})
    wh.fact("d", "stg_sales", grain="id", measures={"id": {"unit": "lb"}})
    wh.fact("custom", "stg_doubled", grain="id", measures=["revenue"], core={"fact": "fct_sales", "where": "true"})
    periodic = "{{{{ periodic_snapshot('{}', 'id', 'day', 'day', flows={{'{}': 'revenue'}}) }}}}".format
    wh.model("fct_flow", periodic("fct_sales", "stock"))
    wh.model("fct_of_log", periodic("stg_sales", "revenue"))
    wh.model("fct_undated", periodic("undated", "revenue"))
    wh.model("fct_dummy", periodic("dummy", "revenue"))
    result = wh.run("refresh", status=1)

    messages = {
        "fct_own_margin": "margin has two definitions: a column of stg_own_margin, and the standard formula",
        "fct_a": "the key x_key has two definitions: dim_sale here, and dim_date in fct_b",
        "fct_c": "the unit of id has two definitions: kg here, and lb in fct_d",
        "fct_flow": "the measure stock has two definitions: adds fully here, and adds semi in standard_facts",
        "fct_of_log": "stg_sales is a change log",
        "fct_undated": "they belong to no period",
        "fct_dummy": "past the limit of 100 years",
    }
    for name, message in messages.items():
        assert message in error_of(result, name)
    for problem in (
        "the row is not in fct_sales",
        "revenue differs from fct_sales's",
        "a row of fct_sales is missing here",
    ):
        assert problem in error_of(result, "star_fct_custom_")
