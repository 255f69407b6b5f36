//! How the other commands reach a running collector.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use ureq::tls::{PemItem, RootCerts, TlsConfig};

use crate::net::Tokens;

/// The collector's web address, for commands that read.
#[derive(Args, Clone, Debug)]
pub struct WebOptions {
    /// The collector's web address
    #[arg(long, env = "SPAWNMETER_URL", value_name = "URL", default_value = "http://127.0.0.1:9417")]
    pub url: String,
    /// A file whose first token may read
    #[arg(long, env = "SPAWNMETER_READ_TOKEN_FILE", value_name = "FILE")]
    pub read_token_file: Option<PathBuf>,
    /// PEM certificates to trust instead of the system's
    #[arg(long, env = "SPAWNMETER_CA_FILE", value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
}

/// The first token of a token file.
pub fn read_token(file: &Path) -> Result<String, String> {
    let token = std::fs::read(file)
        .map_err(|error| error.to_string())
        .and_then(|bytes| Ok(Tokens::lines(&bytes)?[0].to_owned()));
    token.map_err(|cause| format!("{}: {cause}", file.display()))
}

/// An HTTP client that hands back error statuses as answers, and follows no redirect, which could take a token elsewhere.
pub fn agent(ca_file: Option<&Path>, patience: Duration) -> Result<ureq::Agent, String> {
    let roots = ca_file.map(|file| {
        let pem = std::fs::read(file).map_err(|error| format!("{}: {error}", file.display()))?;
        let certificate =
            |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
        let certificates: Vec<_> = ureq::tls::parse_pem(&pem).filter_map(certificate).collect();
        if certificates.is_empty() {
            Err(format!("{} holds no PEM certificate", file.display()))
        } else {
            Ok(RootCerts::new_with_certs(&certificates))
        }
    });
    let tls = TlsConfig::builder()
        .root_certs(roots.transpose()?.unwrap_or(RootCerts::PlatformVerifier))
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let config =
        ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).timeout_global(Some(patience));
    Ok(config.tls_config(tls.build()).build().into())
}
