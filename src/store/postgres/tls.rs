//! TLS to the database, from the `sslmode` and `sslrootcert` of its URL.

use postgres::Config;
use postgres::config::{Host, SslMode};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::store::{Result, StoreError};

fn refused(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Refused(format!("--database-url: {cause}"))
}

/// TLS always checks the certificate and the host's name. With no `sslmode`, it is required of any host but this one.
pub fn configure(url: &str) -> Result<(Config, MakeRustlsConnect)> {
    // The driver knows neither `sslrootcert` nor the `verify-` modes.
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let (ours, theirs): (Vec<_>, Vec<_>) =
        query.split('&').partition(|pair| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert="));
    let setting = |name| ours.iter().find_map(|pair| pair.strip_prefix(name));
    let rest = theirs.join("&");
    // The parser's own message can quote a part of the URL.
    let malformed = |_| refused("it is not of the form postgres://USER@HOST:PORT/DATABASE, or has an unknown option");
    let mut config: Config =
        if rest.is_empty() { address.parse() } else { format!("{address}?{rest}").parse() }.map_err(malformed)?;

    config.ssl_mode(match setting("sslmode=") {
        None if config.get_hosts().iter().all(is_this_machine) => SslMode::Disable,
        Some("disable") => SslMode::Disable,
        Some("prefer") => SslMode::Prefer,
        None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
        Some(_) => return Err(refused("sslmode must be disable, prefer, require or verify-full")),
    });

    let mut roots = RootCertStore::empty();
    match setting("sslrootcert=").filter(|&path| path != "system") {
        Some(path) => {
            let unreadable = |error| refused(format_args!("cannot read sslrootcert {path}: {error}"));
            let certificates =
                CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<std::result::Result<Vec<_>, _>>);
            roots.add_parsable_certificates(certificates.map_err(unreadable)?)
        }
        None if config.get_ssl_mode() == SslMode::Disable => (0, 0),
        None => roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs),
    };
    let tls = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let tls =
        tls.with_safe_default_protocol_versions().map_err(refused)?.with_root_certificates(roots).with_no_client_auth();
    Ok((config, MakeRustlsConnect::new(tls)))
}

fn is_this_machine(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}
