"""The one exception that users are meant to see."""


class ImpastoError(Exception):
    """Something the user can put right. The message names the file or setting, and the next step."""
