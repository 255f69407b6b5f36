//! `spawnmeter demo`.

use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use clap::{Args, FromArgMatches};

use crate::facts::{now, usd};
use crate::otlp::Encoding;
use crate::server::{Error, Options, Server};
use crate::simulation::Message;
use crate::simulation::demo::{Live, history};

const NOTICE: &str = "This is a demo: every user, session and dollar here is simulated.";
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Args)]
pub struct Demo {
    /// Where the simulated fleet sends; a free port, so that no real client's data ends in a store that is thrown away
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    otlp_listen: String,
    /// Serves the pages, /metrics and the API [default: loopback 9417]
    #[arg(long, value_name = "ADDR")]
    web_listen: Option<String>,
    /// Allow addresses other than loopback, as in a container
    #[arg(long)]
    no_authentication: bool,
    /// Another seed gives another fleet
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

impl Demo {
    pub fn run(self) -> Result<(), Error> {
        let folder = tempfile::Builder::new().prefix("spawnmeter-demo-").tempdir()?;
        let mut options = self.options()?;
        options.store.data_dir = Some(folder.path().join("data"));
        let server = Server::start(&options, Some(NOTICE))?;
        let sender = Sender::to(server.otlp[0]);

        let (mut sessions, mut cost) = (0, 0);
        for session in history(self.seed, now()) {
            sender.send(&session.imported())?;
            (sessions, cost) = (sessions + 1, cost + session.cost());
        }
        let (mut live, started) = (Live::new(self.seed, now()), now());
        while let Some(message) = live.next_due(started) {
            sender.send(&message)?;
        }
        std::thread::spawn(move || {
            loop {
                // As with a real client, an export that fails is lost. The collector logs why.
                if live.next_due(now()).is_none_or(|message| sender.send(&message).is_err()) {
                    std::thread::sleep(PAUSE);
                }
            }
        });

        let banner = format!(
            "{NOTICE}\n\n  OTLP     http://{}\n  Web      http://{}\n  Store    {} (removed on exit)\n  \
             History  {sessions} sessions, ${:.2}\n\n\
             Open the web address. Live sessions go on, and one is running away. Ctrl-C stops the demo.\n",
            server.otlp[0],
            server.web[0],
            folder.path().display(),
            usd(cost),
        );
        std::io::stdout().write_all(banner.as_bytes()).ok();
        server.run();
        Ok(folder.close()?)
    }

    /// `serve`'s defaults, whatever its variables say: they may name a real store, directory or token.
    fn options(&self) -> Result<Options, Error> {
        let command = Options::augment_args(clap::Command::new("spawnmeter demo").no_binary_name(true));
        let flags = [
            Some(format!("--otlp-listen={}", self.otlp_listen)),
            self.web_listen.as_ref().map(|address| format!("--web-listen={address}")),
            self.no_authentication.then(|| "--no-authentication".into()),
        ];
        let matches = command.mut_args(|flag| flag.env(None)).try_get_matches_from(flags.into_iter().flatten());
        Ok(Options::from_arg_matches(&matches.map_err(|error| error.to_string().replacen("error: ", "", 1))?)?)
    }
}

struct Sender {
    agent: ureq::Agent,
    address: SocketAddr,
}

impl Sender {
    fn to(mut address: SocketAddr) -> Self {
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        let config = ureq::Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(30)));
        Self { agent: config.build().into(), address }
    }

    fn send(&self, message: &Message) -> Result<(), String> {
        let request = self.agent.post(format!("http://{}{}", self.address, message.signal().http_path()));
        let response = request.content_type(Encoding::Protobuf.content_type()).send(message.encode(Encoding::Protobuf));
        let answer = response.and_then(|response| response.into_body().read_to_vec());
        answer.map(drop).map_err(|error| format!("the simulated fleet cannot reach its collector: {error}"))
    }
}
