//! Whether a host's name means this machine.

use std::net::IpAddr;

/// `name` has no port, and an IPv6 address no brackets.
pub fn is_loopback(name: &str) -> bool {
    name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
