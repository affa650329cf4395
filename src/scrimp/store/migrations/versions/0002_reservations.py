"""Add the reservations that cap the day's cache refreshes."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "reservations",
        sa.Column("user", sa.Text, primary_key=True),
        sa.Column("exchange", sa.Text, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("usd", sa.Double, nullable=False),
    )
