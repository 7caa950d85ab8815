//! The kubeconfig and the proxy settings.

use std::path::Path;

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

pub async fn client(kubeconfig: Option<&Path>) -> Result<Client, Box<dyn std::error::Error>> {
    let mut config = match kubeconfig {
        Some(path) => {
            let file = Kubeconfig::read_from(path)?;
            Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?
        }
        None => Config::infer().await?,
    };
    // A retry inside the client would pass the gate unchecked, long after its decision.
    config.default_retry = false;
    let no_proxy = ["NO_PROXY", "no_proxy"].map(|name| std::env::var(name).unwrap_or_default());
    if let Some(list) = no_proxy.iter().find(|list| !list.is_empty())
        && config.cluster_url.host().is_some_and(|host| is_subdomain(host, list))
    {
        config.proxy_url = None;
    }
    Ok(Client::try_from(config)?)
}

/// Whether a host is a subdomain of a name in `NO_PROXY`. The client reads every other kind of
/// entry, but unlike kubectl it takes `example.com` to mean that host alone.
fn is_subdomain(host: &str, list: &str) -> bool {
    let mut parents = host.match_indices('.').map(|(dot, _)| &host[dot + 1..]);
    host.parse::<std::net::IpAddr>().is_err()
        && parents.any(|it| list.split(',').any(|entry| entry.trim().eq_ignore_ascii_case(it)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_in_no_proxy_covers_its_subdomains() {
        assert!(is_subdomain("api.eu.example.com", "localhost, Example.com"));
        assert!(!is_subdomain("api.notexample.com", "example.com"));
        assert!(!is_subdomain("10.0.0.1", "0.1"));
    }
}
