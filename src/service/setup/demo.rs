//! Builds the example fleet: a git repository with models, a schema and working scripts.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::disk;
use crate::disk::cannot_write;
use crate::error::{Error, Result};
use crate::git::Git;

const WITH_APPS: &str = include_str!("demo/apps.toml");

/// Cells are numbered from 1, the innermost ring's first.
pub struct Rings {
    /// The last cell of each ring.
    inner: usize,
    middle: usize,
    outer: usize,
}

impl Rings {
    pub fn of(cells: usize) -> Self {
        let inner = (cells / 6).max(1);
        Self { inner, middle: inner + (cells / 4).max(2), outer: cells }
    }

    fn ring(&self, number: usize) -> usize {
        usize::from(number > self.inner) + usize::from(number > self.middle)
    }

    pub fn name(&self, number: usize) -> String {
        format!("cell-{number:0width$}", width = self.outer.to_string().len().max(2))
    }
}

pub struct Example {
    pub folder: PathBuf,
    /// A cell of ring 1.
    pub patient: String,
}

impl Example {
    /// In `folder`, which must be new or empty; else in a new temporary one.
    fn empty(folder: Option<&Path>, patient: String) -> Result<Self> {
        let folder = match folder {
            Some(folder)
                if folder.is_file()
                    || folder.read_dir().is_ok_and(|mut files| files.next().is_some()) =>
            {
                return Err(Error::usage(format!("{} is not an empty folder", folder.display()))
                    .hint("name a new folder, or none for a temporary one"));
            }
            Some(folder) => std::fs::create_dir_all(folder)
                .and_then(|()| folder.canonicalize())
                .map_err(|e| cannot_write(folder, &e))?,
            None => {
                let temporary = tempfile::Builder::new().prefix("ringctl-demo-").tempdir();
                temporary.map_err(|cause| cannot_write(&std::env::temp_dir(), &cause))?.keep()
            }
        };
        Ok(Self { folder, patient })
    }

    /// One model for each cell.
    pub fn build(folder: Option<&Path>, cells: usize) -> Result<Self> {
        let rings = Rings::of(cells);
        let example = Self::empty(folder, rings.name(rings.middle))?;
        example.configure(include_str!("demo/ringctl.toml"))?;
        example.write("schema/tenant.json", include_str!("demo/tenant.json"), 0o644)?;
        example.write("amp", include_str!("demo/amp"), 0o755)?;
        example.write("status", include_str!("demo/status"), 0o755)?;
        for number in 1..=cells {
            let (ring, name) = (rings.ring(number), rings.name(number));
            let model = model(&name, number, number == cells);
            example.write(&format!("rings/{ring}/{name}.json"), &model, 0o644)?;
            example.write(&format!("cloud/{name}.json"), &model, 0o644)?;
        }
        example.into_repository()
    }

    /// Five apps on each cell. The patient fails every stage of `search`.
    pub fn with_apps(folder: Option<&Path>, cells: usize) -> Result<Self> {
        const APPS: [(&str, &str); 5] = [
            ("api", "5.0.3"),
            ("billing", "2.7.1"),
            ("search", "1.12.0"),
            ("web", "8.4.2"),
            ("worker", "3.1.9"),
        ];
        let rings = Rings::of(cells);
        let example = Self::empty(folder, rings.name(rings.middle))?;
        example.configure(WITH_APPS)?;
        example.write("deploy", include_str!("demo/deploy"), 0o755)?;
        example.write(&format!("cloud/search.{}.sick", example.patient), "", 0o644)?;
        for number in 1..=cells {
            let ring = ["canary", "early", "global"][rings.ring(number)];
            for (app, version) in APPS {
                let model = json!({ "version": version, "replicas": 5, "log_level": "info" });
                let path = format!("rings/{ring}/{}/{app}.json", rings.name(number));
                example.write(&path, &format!("{model:#}\n"), 0o644)?;
            }
        }
        example.into_repository()
    }

    /// From now on the fleet with apps has waits and slow stages, so that there is time to watch.
    pub fn slow_down(&self) -> Result<()> {
        self.write("cloud/slow", "", 0o644)?;
        self.configure(&WITH_APPS.replace("\"0s\"", "\"45s\""))?;
        let commit = ["commit", "--quiet", "--no-verify", "--all", "--message=Wait between steps"];
        Git::at(&self.folder).args(commit).run().map(drop)
    }

    fn configure(&self, config: &str) -> Result<()> {
        let cloud = toml_edit::Value::from(self.folder.join("cloud").to_string_lossy().as_ref());
        self.write("ringctl.toml", &config.replace("%CLOUD%", &cloud.to_string()), 0o644)
    }

    fn into_repository(self) -> Result<Self> {
        self.write(".gitignore", "/cloud\n", 0o644)?;
        let steps: [&[&str]; 6] = [
            &["init", "--quiet", "--initial-branch=main"],
            &["config", "user.name", "demo"],
            &["config", "user.email", "demo@example.invalid"],
            &["config", "commit.gpgsign", "false"],
            &["add", "."],
            &["commit", "--quiet", "--no-verify", "--message=Describe the fleet"],
        ];
        steps.iter().try_for_each(|args| Git::at(&self.folder).args(*args).run().map(drop))?;
        Ok(self)
    }

    /// Makes the patient fail its health check, or pass it again.
    pub fn set_sick(&self, sick: bool) -> Result<()> {
        let marker = self.folder.join(format!("cloud/{}.sick", self.patient));
        let set = if sick { std::fs::write(&marker, "") } else { std::fs::remove_file(&marker) };
        set.map_err(|cause| cannot_write(&marker, &cause))
    }

    fn write(&self, path: &str, text: &str, mode: u32) -> Result<()> {
        let path = self.folder.join(path);
        disk::write(&path, text)?;
        std::fs::set_permissions(&path, PermissionsExt::from_mode(mode))
            .map_err(|cause| cannot_write(&path, &cause))
    }
}

/// One cell is `behind` the others, so that the preview has something odd to show.
fn model(name: &str, number: usize, behind: bool) -> String {
    let region = ["eu-west-1", "us-east-1", "ap-south-1"][number % 3];
    let size = ["small", "medium", "large"][number / 2 % 3];
    let model = json!({
        "tenant_id": format!("tenant-{number:04}"),
        "managed_domain": format!("{name}.cells.example.com"),
        "region": region,
        "instrumentor_version": if behind { "41.9.0" } else { "42.4.5" },
        "prerelease_version": "17.4.0",
        "database": { "size": size, "replicas": 2, "backup_retention_days": 14 },
        "features": ["search", "registry"],
    });
    format!("{model:#}\n")
}
