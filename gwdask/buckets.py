"""S3-compatible object storage. Its address and credentials come from AWS's usual settings."""

import os
import re
from typing import Any, cast

from botocore.exceptions import BotoCoreError
from upath import UPath

from gwdask.errors import InputError

_URL = re.compile(r"s3://(?P<bucket>[\w.-]+)(/(?P<key>[^?#*\[]*))?", re.IGNORECASE)
_ADVICE = "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL"


def open_url(url: str) -> UPath:
    """The folder that a user's URL names, once its bucket has answered."""
    # One that does not fit is not shown, since it may hold a password.
    if not (parts := _URL.fullmatch(url)):
        raise InputError(
            "A URL must be of the form s3://BUCKET/FOLDER, without ?, #, * or [. "
            f"The server and the credentials go in {_ADVICE}."
        )
    bucket, key = parts["bucket"], (parts["key"] or "").strip("/")
    if not key:
        raise InputError(f"Name a folder in the bucket, as in s3://{bucket}/run.")
    if "@" in os.environ.get("AWS_ENDPOINT_URL", "") + os.environ.get("AWS_ENDPOINT_URL_S3", ""):
        raise InputError(f"The server's address must hold no password. Use {_ADVICE}.")
    # Other processes write to it, so no listing may be remembered.
    path = UPath(f"s3://{bucket}/{key}", use_listings_cache=False)
    try:
        cast(Any, path.fs).call_s3("list_objects_v2", Bucket=bucket, Prefix=key, MaxKeys=1)
    except FileNotFoundError:
        raise InputError(f"There is no bucket {bucket}.") from None
    except (OSError, BotoCoreError, ValueError) as error:
        # Its text can quote the server's address, with any password in that.
        raise InputError(f"Cannot use {path} ({type(error).__name__}). Check {_ADVICE}.") from None
    return path
