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
    CACHE_DAMAGED = "cache_damaged"
    EDGE_REVOKED = "edge_revoked"
    MATCHER_UNAVAILABLE = "matcher_unavailable"
    CONTROLLER_UNREACHABLE = "controller_unreachable"
    GALLERY_TOO_LARGE = "gallery_too_large"
    NOT_PERMITTED = "not_permitted"
    OUTSIDE_SCHEDULE = "outside_schedule"
    OUTSIDE_VALIDITY = "outside_validity"
    CLOCK_WRONG = "clock_wrong"
    MORE_SAMPLES_NEEDED = "more_samples_needed"
    PIN_EXPIRED = "pin_expired"
