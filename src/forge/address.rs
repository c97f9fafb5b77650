//! Where a forge's API is, and which project on it: from the config, else from git's remote.

use percent_encoding::percent_decode_str;
use url::Url;

use super::dialect::Dialect;
use crate::config::forge::ForgeConfig;
use crate::error::{Error, Result};

pub struct Address {
    pub api: Url,
    pub project: String,
}

impl Address {
    pub fn of(config: &ForgeConfig, dialect: &Dialect, remote: Option<&Url>) -> Result<Self> {
        let remote = remote.and_then(web_url);
        let unknown = |key: &str, example: &str| {
            Error::usage(format!("cannot tell the forge's {key} from the git remote"))
                .hint(format!("set {key} = \"{example}\" under [forge]"))
        };
        let site = config.url.clone().or_else(|| remote.as_ref()?.join("/").ok());
        let site = site.ok_or_else(|| unknown("url", "https://git.example.com"))?;
        let suffix = dialect.api_path;
        let prefix = site.path().trim_end_matches('/').trim_end_matches(suffix);
        let project = config.project.clone().or_else(|| {
            let path = remote.as_ref()?.path();
            let path = path.strip_prefix(&format!("{prefix}/")).unwrap_or(path);
            let path = path.trim_matches('/').trim_end_matches(".git");
            Some(percent_decode_str(path).decode_utf8_lossy().into_owned())
        });
        let project = project
            .filter(|path| dialect.has_subgroups || path.split('/').count() == 2)
            .ok_or_else(|| unknown("project", "owner/repository"))?;

        let mut api = site.clone();
        let host = site.host_str().unwrap_or_default();
        let host = host.trim_start_matches("api.").trim_start_matches("www.");
        if (dialect.has_an_api_host)(host) {
            api = format!("https://api.{host}")
                .parse()
                .map_err(|_| unknown("url", "https://github.com"))?;
        } else {
            api.set_path(&format!("{prefix}{suffix}"));
        }
        Ok(Self { api, project })
    }
}

/// The web address that a remote stands for.
fn web_url(remote: &Url) -> Option<Url> {
    // GitHub and GitLab.com offer SSH on port 443 under these names.
    let host = match (remote.scheme(), remote.host_str()?) {
        ("http" | "https", _) => return Some(remote.clone()),
        (_, "ssh.github.com") => "github.com",
        (_, "altssh.gitlab.com") => "gitlab.com",
        (_, host) => host,
    };
    Url::parse(&format!("https://{host}{}", remote.path())).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(config: &str, remote: &str) -> Result<String> {
        let config: ForgeConfig = toml_edit::de::from_str(&config.replace(';', "\n")).unwrap();
        let (dialect, _) = crate::forge::adapter(config.kind);
        Address::of(&config, dialect, remote.parse().ok().as_ref())
            .map(|found| format!("{} {}", found.api, found.project))
    }

    #[test]
    fn the_api_and_project_follow_from_any_form_of_remote() {
        for remote in
            ["ssh://git@git.example.com:2222/a/b/c.git", "https://git.example.com/a/b/c.git/"]
        {
            let found = address("kind='gitlab'", remote);
            assert_eq!(found.unwrap(), "https://git.example.com/api/v4 a/b/c");
        }
        for (config, remote, expected) in [
            ("kind='github'", "ssh://ssh.github.com:443/a/b", "https://api.github.com/ a/b"),
            ("kind='github'", "https://hub.example.com/a/b", "https://hub.example.com/api/v3 a/b"),
            (
                "kind='gitea';url='http://h:3/git/'",
                "http://h:3/git/a/b",
                "http://h:3/git/api/v1 a/b",
            ),
            ("kind='gitlab';url='https://h/api/v4';project='7'", "/srv/x", "https://h/api/v4 7"),
        ] {
            assert_eq!(address(config, remote).unwrap(), expected);
        }
    }

    #[test]
    fn a_remote_on_disk_names_no_forge() {
        for remote in ["/srv/fleet.git", "file:///srv/fleet.git", "../a:b"] {
            let error = address("kind='gitlab'", remote).unwrap_err();
            assert_eq!(error.message, "cannot tell the forge's url from the git remote");
        }
    }
}
