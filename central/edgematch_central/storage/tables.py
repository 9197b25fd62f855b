"""The tables as they are today. A change here needs a migration."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    bindparam,
    literal_column,
)

metadata = MetaData()

# In SQLite only an INTEGER key is the row id itself.
Position = BigInteger().with_variant(Integer, "sqlite")

# One row. Every write locks it, so revisions and log positions commit in order.
state = Table(
    "state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
    Column("mark", LargeBinary, nullable=False),
    Column("policy_revision", BigInteger, nullable=False),
    Column("edges_version", BigInteger, nullable=False),
    Column("probe", BigInteger, nullable=False),
    Column("erased_revision", BigInteger, nullable=False),
    Column("scrubbed_revision", BigInteger, nullable=False),
    Column("epoch", LargeBinary, nullable=False),
    Column("sequence", BigInteger, nullable=False),
    Column("previous", LargeBinary, nullable=False),
    Column("log_size", BigInteger, nullable=False),
    Column("peaks", LargeBinary, nullable=False),
    Column("checkpoint", LargeBinary, nullable=False),
)

policy = Table("policy", metadata, Column("policy", LargeBinary, nullable=False))

# A random mark for each revision at which a write ended: a cursor that shows it is of this history.
marks = Table(
    "marks",
    metadata,
    Column("revision", Position, primary_key=True, autoincrement=False),
    Column("mark", LargeBinary, nullable=False),
)

subjects = Table(
    "subjects",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    Column("lookup", LargeBinary, nullable=False, unique=True),
    Column("revision", BigInteger, nullable=False, unique=True),
    Column("first_revision", BigInteger, nullable=False),
    # One per line; NULL once the person's validity has run out, so that no edge keeps them.
    Column("groups", Text),
    Column("valid_until", Text, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
)

templates = Table(
    "templates",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
)

denials = Table(
    "denials",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("revision", BigInteger, nullable=False, unique=True),
    Column("target", LargeBinary, nullable=False, index=True),
    Column("payload", LargeBinary, nullable=False),
    Column("signature", LargeBinary, nullable=False),
)

models = Table(
    "models",
    metadata,
    Column("matcher", Text, primary_key=True),
    Column("version", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

edges = Table(
    "edges",
    metadata,
    Column("serial", LargeBinary, primary_key=True),
    Column("name", Text, nullable=False, index=True),
    Column("state", Text, nullable=False),
    Column("cloned", Boolean, nullable=False),
    Column("central_matching", Boolean, nullable=False),
    Column("joined_time", BigInteger, nullable=False),
    Column("incarnation", LargeBinary),
    Column("presence", LargeBinary),
    Column("presence_time", BigInteger),
)

invitations = Table(
    "invitations",
    metadata,
    Column("serial", LargeBinary, primary_key=True),
    Column("expiry_time", BigInteger, nullable=False),
    Column("central_matching", Boolean, nullable=False),
    Column("operator", Text, nullable=False),
)

tickets = Table(
    "tickets",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    Column("fingerprint", LargeBinary, nullable=False, unique=True),
    Column("matcher", Text, primary_key=True),
    Column("expiry_time", BigInteger, nullable=False),
    Column("operator", Text, nullable=False),
)

operators = Table(
    "operators",
    metadata,
    Column("serial", LargeBinary, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("issued_time", BigInteger, nullable=False),
    Column("expiry_time", BigInteger, nullable=False),
    Column("revoked", Boolean, nullable=False),
)

chains = Table(
    "chains",
    metadata,
    Column("writer", LargeBinary, primary_key=True),
    Column("incarnation", LargeBinary, primary_key=True),
    Column("sequence", BigInteger, nullable=False),
    # NULL after a quarantined record.
    Column("hash", LargeBinary),
)

BLOCK_RECORDS = 2**14

log = Table(
    "log",
    metadata,
    Column("position", Position, primary_key=True, autoincrement=False),
    Column("block", Integer, nullable=False),
    # These repeat what the entry says, to search by.
    Column("kind", Text, nullable=False),
    Column("edge", Text, nullable=False),
    Column("subject", LargeBinary),
    Column("accepted", Boolean),
    Column("time", BigInteger, nullable=False, index=True),
    Column("incarnation", LargeBinary, nullable=False),
    Column("sequence", BigInteger, nullable=False),
    Column("entry", LargeBinary, nullable=False),
    Column("hashes", LargeBinary, nullable=False),
    Column("checkpoint", LargeBinary),
    # By block first: in one index of all time, each new record would dirty a page of its own, and
    # uploads would slow down as the log grew.
    Index("ix_log_subject", "block", "subject"),
    Index("ix_log_transaction", "incarnation", "sequence"),
)
# Spelt out, as SQLite uses a partial index only for the same literal.
NOT_A_DECISION = log.c.kind != literal_column("'decision'")
Index(
    "ix_log_actions", log.c.kind, log.c.position, sqlite_where=NOT_A_DECISION, postgresql_where=NOT_A_DECISION
)


def log_about(key: bytes, start: int, end: int) -> ColumnElement[bool]:
    """A subject's records, given the positions to look between. Order them by block, then position."""
    blocks = range(start // BLOCK_RECORDS, end // BLOCK_RECORDS + 1)
    return log.c.block.in_(bindparam("blocks", list(blocks), literal_execute=True)) & (log.c.subject == key)


# For edges that match centrally: what other edges keep in their own journal.
failures = Table(
    "failures",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    Column("edge", Text, primary_key=True),
    Column("failures", Integer, nullable=False),
    Column("failed_at", Double, nullable=False),
    Column("unlock_time", BigInteger, nullable=False),
)

traces = Table(
    "traces",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    Column("edge", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("sealed", LargeBinary, nullable=False),
)
