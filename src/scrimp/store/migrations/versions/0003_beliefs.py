"""Add what has been seen of each provider's rules."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "beliefs",
        sa.Column("user", sa.Text, primary_key=True),
        sa.Column("origin", sa.Text, primary_key=True),
        sa.Column("family", sa.Text, primary_key=True),
        sa.Column("belief", sa.Text, primary_key=True),
        sa.Column("holds", sa.Boolean, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
    )
