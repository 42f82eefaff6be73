"""The commit of each release. Within a major version, a line is never changed or removed."""

RELEASES = {
    "1.0": "9441b80268cfee96398ad768eb95adcac203e7d6",
    "1.1": "a823f1f7123090da56ea1879a8a2a45aba5f694c",
}
