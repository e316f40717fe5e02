"""Reports and audits as tables. `tables/X.py` shows what `metrics/X.py` computes; `report.py` orders them.

A column is one line in its table's function: `row.add(key, title, cell)`.
"""
