//! The files of a generated fleet: models that differ as real ones do, a schema and a config.

use serde_json::{Value, json};

use crate::Result;

/// The field that the measured change sets, and its values before and after.
pub const FIELD: &str = "instrumentor_version";
pub const OLD: &str = "42.4.5";
pub const NEW: &str = "42.4.6";

pub const SCHEMA: &str = include_str!("schema.json");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Json,
    Yaml,
    Toml,
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Yaml => "yaml",
            Self::Toml => "toml",
        }
    }

    fn render(self, model: &Value) -> Result<String> {
        Ok(match self {
            Self::Json => serde_json::to_string_pretty(model)? + "\n",
            Self::Yaml => serde_yaml::to_string(model)?,
            Self::Toml => toml_edit::ser::to_string_pretty(model)?,
        })
    }
}

/// How a fleet's models are made.
#[derive(Clone, Copy)]
pub struct Shape {
    pub cells: usize,
    pub format: Format,
    /// Otherwise they differ only in a name, and git packs them far better.
    pub are_varied: bool,
}

impl Shape {
    pub fn json(cells: usize) -> Self {
        Self { cells, format: Format::Json, are_varied: true }
    }
}

pub struct File {
    pub path: String,
    pub text: String,
}

/// `folder` is the pattern of the folder that holds the rings.
pub fn config(folder: &str, format: Format, each_ring: &str) -> String {
    let models = format!("{folder}/{{ring}}/{{cell}}.{}", format.extension());
    let rings =
        ["0", "1", "2"].map(|name| format!("[[ring]]\nname = \"{name}\"\n{each_ring}")).concat();
    format!(
        "format = 1\n[fleet]\nmodels = {models:?}\n{rings}[validate]\nschema = \"schema.json\"\n"
    )
}

/// Every model, with `FIELD` at `version`. The rings hold 1%, 9% and 90% of the cells.
pub fn all(shape: Shape, version: &str) -> Result<Vec<File>> {
    of_app("rings", 0, shape, version)
}

/// The same in `folder`, and unlike those of any other `app`.
pub fn of_app(
    folder: &str,
    app: usize,
    Shape { cells, format, are_varied }: Shape,
    version: &str,
) -> Result<Vec<File>> {
    let ring_starts = [(cells / 100).max(1), (cells / 10).max(2)];
    let file = |number| {
        let ring = ring_starts.iter().filter(|start| number >= **start).count();
        let path = format!("{folder}/{ring}/cell-{number:05}.{}", format.extension());
        let mut model = model(if are_varied { app * cells + number } else { 0 }, version);
        if !are_varied {
            model["tenant_id"] = format!("t{number:010x}").into();
        }
        Ok(File { path, text: format.render(&model)? })
    };
    (0..cells).map(file).collect()
}

fn model(number: usize, version: &str) -> Value {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    let region = pick(&["eu-west-1", "us-east-1", "us-west-2", "ap-south-1"]);
    let (size, team) = (pick(&["small", "medium", "large"]), pick(&["core", "data", "edge"]));
    let tenant = format!("t{:010x}", random.u64(..1 << 40));
    let account = random.u64(100_000_000_000..1_000_000_000_000).to_string();
    let services = ["web", "api", "jobs", "search"].map(|name| {
        json!({
            "name": name,
            "image": format!("registry.example.com/platform/{name}"),
            "replicas": random.u8(1..12),
            "cpu": format!("{}m", random.u32(1..9) * 250),
            "memory": format!("{}Gi", random.u8(1..17)),
        })
    });
    json!({
        "tenant_id": tenant,
        "managed_domain": format!("{tenant}.cells.example.com"),
        "region": region,
        "tier": 50,
        FIELD: version,
        "prerelease_version": "17.4.0",
        "account_id": account,
        "kms_key": format!("arn:aws:kms:{region}:{account}:key/{:032x}", random.u128(..)),
        "features": ["audit-log", "advanced-search", "container-registry", "pages"],
        "labels": { "team": team, "cost_center": format!("cc-{}", random.u16(1000..9999)) },
        "network": {
            "vpc_cidr": format!("10.{}.{}.0/24", number / 256 % 256, number % 256),
            "zones": (["a", "b", "c"].map(|zone| format!("{region}{zone}"))),
            "private_link": random.bool(),
        },
        "database": {
            "host": format!("{tenant}.{:08x}.{region}.db.example.com", random.u32(..)),
            "size": size,
            "replicas": random.u8(1..4),
            "storage_gb": random.u32(1..40) * 50,
            "backup_retention_days": 30,
        },
        "smtp": {
            "host": format!("smtp.{region}.example.com"),
            "port": 587,
            "from": format!("noreply@{tenant}.cells.example.com"),
            "starttls": true,
        },
        "sso": {
            "issuer": format!("https://login.example.com/{:016x}/saml2", random.u64(..)),
            "fingerprint": format!("{:032x}{:08x}", random.u128(..), random.u32(..)),
            "admin_groups": ["platform-admins", format!("{team}-on-call")],
        },
        "runbook": format!("https://runbooks.example.com/cells/{team}/{tenant}"),
        "maintenance": { "day": "sunday", "hour": random.u8(..24), "time_zone": "Europe/Berlin" },
        "services": services,
    })
}
