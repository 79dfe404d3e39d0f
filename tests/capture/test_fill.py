def test_a_column_declared_while_a_row_is_rejected_is_filled_when_the_row_is_fixed(wh):
    def deliver(*rows):
        wh.csv("people.csv", "id,n,tier", *rows)
        wh.run("extract")
        return wh.log("files.people", "columns('^(id|n|tier)$')")

    wh.declare("people", {"id": "integer", "n": "integer"}, capture="compare", key="id")
    deliver("1,1,gold", "2,2,gold", "3,3,")
    wh.declare("people", {"id": "integer", "n": "integer", "tier": "varchar"}, capture="compare", key="id")
    rejected = deliver("1,1,gold", "2,bad,gold", "3,bad,")
    fixed = [(1, 1, "gold"), (2, 2, "gold"), (3, 3, None), (2, 5, "gold")]
    assert deliver("1,1,gold", "2,5,gold", "3,3,") == fixed
    assert deliver("1,1,gold", "2,5,gold", "3,3,tin") == [*fixed, (3, 3, "tin")]

    wh.run("undo", "--yes", "--batch", "3")
    assert wh.log("files.people", "id, n, tier") == rejected
