"""What a worker or a scheduler on another machine is started with."""

import os

from distributed import Security

from gwdask.cluster.forking import ONE_THREAD
from gwdask.cluster.local import LOOPBACK

TLS = "gwdask.cluster.tls"
"""For Dask to load into each process."""
WORKER_OPTIONS = (
    # Dask would pause or kill a worker for memory that its task needs.
    *("--memory-limit", "0"),
    *("--preload", "gwdask.cluster.workers", "--preload", TLS, "--preload-nanny", TLS),
    *("--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"),
)
PUBLIC_ENVIRONMENT = ONE_THREAD | {
    "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}
_STORAGE = (
    "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_CA_BUNDLE",
)  # fmt: skip


def secret_environment(security: Security, with_storage: bool) -> dict[str, str]:
    """The run's keys, as Dask reads them; and perhaps this user's access to object storage."""
    keys = security.get_tls_config_for_role("worker")
    variables = {"DASK_DISTRIBUTED__COMM__TLS__CA_FILE": keys["ca_file"]} | {
        f"DASK_DISTRIBUTED__COMM__TLS__{role}__{part.upper()}": keys[part]
        for role in ("SCHEDULER", "WORKER", "CLIENT")
        for part in ("cert", "key")
    }
    given = [name for name in _STORAGE if with_storage and name in os.environ]
    return variables | {name: os.environ[name] for name in given}
