//! The connection to an API server.

use std::path::Path;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

use super::{CleanUp, Error, removal};

/// The longest that one request may take. Watches are renewed after it. It also runs while a
/// connection is idle, so it must be longer than the 90 seconds for which one is kept.
const READ_TIMEOUT: Duration = Duration::from_secs(120);

/// The cluster of a kubeconfig's current context.
pub struct Cluster {
    pub(super) client: Client,
}

impl Cluster {
    /// Reads the kubeconfig. Nothing is sent yet.
    pub async fn connect(kubeconfig: &Path) -> Result<Self, Error> {
        let unusable = |source| Error::Kubeconfig { path: kubeconfig.to_owned(), source };
        let file = Kubeconfig::read_from(kubeconfig).map_err(|error| unusable(error.into()))?;
        let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
        let mut config = config.map_err(|error| unusable(error.into()))?;
        config.read_timeout = Some(READ_TIMEOUT);
        Ok(Self { client: Client::try_from(config).map_err(|error| unusable(error.into()))? })
    }

    /// Removes what killed runs have left, under any profile. It takes some seconds to tell them
    /// from runs that are still going.
    pub async fn clean_up(&self) -> Result<CleanUp, Error> {
        removal::clean_up(&self.client).await
    }
}
