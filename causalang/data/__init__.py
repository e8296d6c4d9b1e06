"""Tables: where rows come from, and the one interface through which they are read.

A `DataSource` holds the table's own columns. A `Recipe` holds the model's `bind`, `keep` and types.
A `DataTable` joins the two, and hands out `RowBlock`s.

A file becomes a source in three steps: `readers` has it cut into `cells`, `infer_types` decides
what a column's cells mean, and `validation` refuses those that could mean two things.
"""

from causalang.lazy import submodules

__getattr__ = submodules(__name__)
