"""The wording that errors and warnings share: where the user is, and what to write instead."""
