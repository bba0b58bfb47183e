"""The database's migrations. Add to the end; never change one that has been released."""

from sqlite_utils import Database, Migrations

migrations = Migrations("playground")


@migrations()
def m001_runs(database: Database) -> None:
    # The trace comes last, so that listing runs never reads past it.
    columns = {"number": int, "id": str, "created": str, "model": str, "prompt": str, "output": str, "trace": str}
    runs = database.create_table("runs", columns, pk="number", not_null=set(columns) - {"number"})
    runs.create_index(["id"], unique=True)
