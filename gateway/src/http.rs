//! What every outgoing HTTP client shares.

use std::{path::Path, time::Duration};

use qlive_config::HttpUrl;
use qlive_contracts::{BadInput, Locate, files};
use ureq::Agent;

/// The agent follows no redirect, which could carry a credential, or a request, anywhere.
pub fn agent(url: &HttpUrl, timeout: Duration) -> Agent {
    let settings = Agent::config_builder().timeout_global(Some(timeout)).max_redirects(0).http_status_as_error(false);
    // Plain HTTP is for a machine nearby, which a proxy would not reach.
    let is_direct = url.is_loopback() || !url.is_private();
    if is_direct { settings.proxy(None) } else { settings }.build().into()
}

/// The library's errors may quote the URL, which is a credential.
pub fn without_url(error: &ureq::Error, url: &HttpUrl) -> anyhow::Error {
    anyhow::anyhow!("{}", error.to_string().replace(&url.0, "the URL"))
}

pub fn read_credentials(path: &Path) -> Result<(String, String), BadInput> {
    let text = files::read_text(path)?;
    let pair = text.trim().split_once(':').map(|(user, password)| (user.to_owned(), password.to_owned()));
    pair.ok_or("it should hold one line, user:password").at(path.display())
}
