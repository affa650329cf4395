from support.shared_proxy import client, kind, observer, own_proxy, provider, proxy  # noqa: F401
