"""Why a decision came out as it did, in the words that operators see and records keep."""

from enum import StrEnum


class Reason(StrEnum):
    MATCHED = "matched"
    NO_MATCH = "no_match"
    UNKNOWN_SUBJECT = "unknown_subject"
    SUSPENDED = "suspended"
    NOT_ENROLLED = "not_enrolled"
    UNUSABLE_SAMPLE = "unusable_sample"
    REPLAY = "replay"
    LOCKED_OUT = "locked_out"
    CACHE_TOO_OLD = "cache_too_old"
