//! Keeps the pages of other sites from using the server through the user's browser.

use tiny_http::Request;

/// Checks `Host` against DNS rebinding, and `Origin` against cross-site requests. Any port is accepted, since SSH may
/// forward another.
pub(super) fn is_from_own_page(request: &Request) -> bool {
    let values = |name| request.headers().iter().filter(move |it| it.field.equiv(name)).map(|it| it.value.as_str());
    let [host] = Vec::from_iter(values("Host"))[..] else { return false };
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    ["localhost", "127.0.0.1"].contains(&name) && values("Origin").all(|it| it.strip_prefix("http://") == Some(host))
}
