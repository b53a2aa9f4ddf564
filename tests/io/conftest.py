from tests.tables import read_text, saved, timed

__all__ = ["read_text", "saved", "timed"]
