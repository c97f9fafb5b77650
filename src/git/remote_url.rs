//! The address behind a remote, once `insteadOf` and the aliases of SSH have had their say.

use std::net::IpAddr;
use std::process::Command;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use url::Url;

use super::Repo;
use crate::process::{Cancel, capture};

const ASKING_SSH: Duration = Duration::from_secs(10);

impl Repo {
    /// Where git fetches from, without credentials. `None` for a folder.
    pub fn remote_url(&self, remote: &str) -> Option<Url> {
        let written = self.written_url(remote).as_deref().and_then(parse);
        let expanded = self.git().args(["ls-remote", "--get-url", "--", remote]).run().ok();
        let is_web = |url: &Url| matches!(url.scheme(), "http" | "https");
        match (written, expanded.as_deref().and_then(parse)) {
            (_, Some(expanded)) if is_web(&expanded) => Some(expanded),
            // Many people rewrite a forge's web address to SSH, which says less about its API.
            (Some(written), _) if is_web(&written) => Some(written),
            (written, expanded) => expanded.or(written).map(|url| self.without_alias(url)),
        }
    }

    /// The first of its URLs. Any further ones are mirrors that git only pushes to.
    fn written_url(&self, remote: &str) -> Option<String> {
        let key = format!("remote.{remote}.url");
        let urls = self.git().args(["config", "-z", "--get-all", &key]).run().ok()?;
        let urls: Vec<_> = urls.split_terminator('\0').collect();
        // An empty value clears the ones before it.
        urls.rsplit(|url| url.is_empty()).next()?.first().map(|url| (*url).to_owned())
    }

    fn without_alias(&self, mut url: Url) -> Url {
        let typed = url.host_str().unwrap_or_default().to_owned();
        if let Some(real) = self.ssh_host_name(&typed).filter(|real| is_alias(&typed, real)) {
            url.set_host(Some(&real)).ok();
        }
        url
    }

    /// `ssh -G` prints its settings for a host, and connects to nothing.
    fn ssh_host_name(&self, host: &str) -> Option<String> {
        let configured = || self.git().args(["config", "core.sshCommand"]).run().ok();
        let ssh = std::env::var("GIT_SSH_COMMAND").ok().or_else(configured);
        let mut shell = Command::new("sh");
        let line = format!("{} -G -- \"$1\"", ssh.as_deref().unwrap_or("ssh"));
        shell.current_dir(&self.root).args(["-c", &line, "sh", host]);
        let settings = capture(shell, ASKING_SSH, &Cancel::default()).ok()?.stdout;
        settings.lines().find_map(|line| line.strip_prefix("hostname ")).map(str::to_owned)
    }
}

/// `work` and `github.com-work` are aliases of `github.com`. But `git.example.com` stays the forge's
/// name when SSH reaches it at `ssh.git.example.com`, at an address, or through a tunnel.
fn is_alias(typed: &str, real: &str) -> bool {
    let is_a_way_in = real.ends_with(&format!(".{typed}"))
        || real == "localhost"
        || real.parse::<IpAddr>().is_ok();
    !typed.contains('.') || !is_a_way_in
}

/// A URL, or the `user@host:path` that stands for one.
fn parse(remote: &str) -> Option<Url> {
    let mut url = match remote.split_once(':')? {
        (_, rest) if rest.starts_with("//") => Url::parse(remote).ok()?,
        (host, path) if !host.contains('/') => {
            let path = percent_decode_str(path.trim_start_matches('/')).decode_utf8_lossy();
            Url::parse(&format!("ssh://{host}/{path}")).ok()?
        }
        _ => return None,
    };
    url.set_username("").and(url.set_password(None)).ok()?;
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_is_read_without_its_credentials_and_a_folder_is_no_address() {
        let read = |remote| parse(remote).map(String::from);
        assert_eq!(read("git@example.com:a/b.git").unwrap(), "ssh://example.com/a/b.git");
        assert_eq!(read("https://me:s3cret@example.com/a/b").unwrap(), "https://example.com/a/b");
        for folder in ["/srv/fleet.git", "file:///srv/fleet.git", "../a:b"] {
            assert_eq!(read(folder), None);
        }
    }

    #[test]
    fn a_forges_own_name_is_no_alias_of_the_way_that_ssh_takes_to_it() {
        assert!(is_alias("work", "github.com") && is_alias("github.com-work", "github.com"));
        for way_in in ["ssh.git.example.com", "10.0.0.5", "localhost"] {
            assert!(!is_alias("git.example.com", way_in));
        }
    }
}
