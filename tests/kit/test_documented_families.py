"""The telephone company and the health-care provider of docs/families.md, built from that page's own models."""

import re
from decimal import Decimal

from harness import REPOSITORY

SOURCES = {
    "line": ["line_id", "1", "2"],
    "calls": [
        "call_id,line_id,to_line_id,started_at,minutes,charge",
        "1,1,2,2025-01-05 10:00,3,30",
        "2,1,2,2025-03-05 10:00,1,10",
    ],
    "payments": ["payment_id,line_id,paid_at,payment", "1,1,2025-03-01 09:00,25"],
    "patient": ["patient_id", "1"],
    "diagnosis": ["diagnosis_id", "1", "2"],
    "claim_diagnosis": ["claim_id,diagnosis_id,severity", "1,1,3", "1,2,1"],
    "claims": ["claim_id,patient_id,treated_on,billed_on,billed", "1,1,2025-01-01,2025-01-03,100"],
    "remittances": ["remittance_id,claim_id,paid_on,remitted", "1,1,2025-01-10,60", "2,1,2025-01-20,30"],
}


def test_the_pages_models_build_and_give_the_right_figures(wh):
    for table, lines in SOURCES.items():
        columns = {name: {"_at": "timestamp", "_on": "date"}.get(name[-3:], "integer") for name in lines[0].split(",")}
        key = list(columns)[: 2 if table == "claim_diagnosis" else 1]
        wh.csv(f"{table}.csv", *lines)
        wh.declare(table, columns, capture="compare", key=key)
        wh.stage(table)
        if table in ("payments", "remittances"):
            wh.fact(table, grain=key)
        elif not table.endswith("s") or "diagnosis" in table:
            wh.dimension(table, key)
    page = (REPOSITORY / "docs/families.md").read_text()
    for name, text in re.findall(r"^`(\w+)`\n```sql\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        wh.model(name, text)
    wh.run("refresh")

    assert wh.query("select date_key, minutes, owed from fct_line_months order by 1") == [
        (20250131, 3, 30),
        (20250228, 0, 30),
        (20250331, 1, 15),
    ]
    assert wh.query("select remitted, days_billed_to_paid, days_treated_to_paid from fct_claims") == [(90, 17, 19)]
    assert wh.query(
        "select billed * weight from fct_claims join bridge_diagnoses using (diagnoses_key) order by 1"
    ) == [(Decimal(25),), (Decimal(75),)]
