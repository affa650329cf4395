"""Count the jobs that share a thread of the holdout."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("arms", sa.Column("jobs", sa.Integer, nullable=False, server_default="0"))
