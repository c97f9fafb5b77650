//! The jobs that are timed. Each checks its result afterwards, and panics on a wrong one.

use std::time::Duration;

use crate::Result;
use crate::models::{self, FIELD, File, NEW, OLD, Shape};
use crate::repository::{Repository, time};

/// What teams script without ringctl.
const SCRIPT: &str = r#"set -e
for model in rings/*/*.json; do
    jq --arg field "$1" --arg value "$2" '.[$field] = $value' "$model" > edited
    mv edited "$model"
done
check-jsonschema --schemafile schema.json rings/*/*.json
git commit --quiet --all --message edit
"#;

/// A fleet with changes queued, each of one field in every cell.
pub struct Queued {
    pub repository: Repository,
    cells: usize,
    ids: Vec<String>,
    /// The models after the last change, and their tree.
    edited: Vec<File>,
    edited_tree: String,
}

impl Queued {
    pub fn one(shape: Shape) -> Result<Self> {
        Self::new(shape, "", &[NEW.to_owned()])
    }

    /// With each ring in three steps, and its cells in this order.
    pub fn in_steps(cells: usize, order: &str) -> Result<Self> {
        let each_ring = format!("steps = [10, 50, 100]\norder = {order:?}\n");
        Self::new(Shape::json(cells), &each_ring, &[NEW.to_owned()])
    }

    pub fn many(cells: usize, changes: usize) -> Result<Self> {
        let versions: Vec<_> = (0..changes).map(|patch| format!("43.0.{patch}")).collect();
        Self::new(Shape::json(cells), "", &versions)
    }

    fn new(shape: Shape, each_ring: &str, versions: &[String]) -> Result<Self> {
        let repository = Repository::with_fleet(shape, each_ring)?;
        let ids =
            versions.iter().map(|version| repository.queue(version)).collect::<Result<_>>()?;
        let edited = models::all(shape, versions.last().ok_or("no change to queue")?)?;
        let imported = repository.copy()?;
        imported.import([&edited[..]])?;
        Ok(Self {
            repository,
            cells: shape.cells,
            ids,
            edited,
            edited_tree: imported.models_tree()?,
        })
    }

    pub fn preview(&self) -> Result<Duration> {
        let ran = self.repository.ringctl("preview")?;
        let says = |words: String| assert!(ran.stdout.contains(&words), "{}", ran.stdout);
        says(format!("edits {} cells", self.cells));
        says(format!("{FIELD}: {OLD} → {NEW}"));
        Ok(ran.took)
    }

    /// Shows that the schema is in force, so that the times include validation.
    pub fn refuses_an_invalid_value(&self) -> Result<()> {
        let refusal = self.repository.copy()?.queue("latest").err().ok_or("it was accepted")?;
        assert!(refusal.to_string().contains("the schema refuses"), "{refusal}");
        Ok(())
    }

    pub fn cat_file(&self) -> Result<Duration> {
        let ids = self.repository.git("ls-tree -r --object-only main:rings")?.stdout;
        let ran = self.repository.run("git", "cat-file --batch", &ids)?;
        assert_eq!(ran.stdout.matches(FIELD).count(), self.cells);
        Ok(ran.took)
    }

    pub fn status(&self) -> Result<Duration> {
        let ran = self.repository.ringctl("status")?;
        let mut shorts = self.ids.iter().filter_map(|id| id.rsplit('-').next());
        assert!(shorts.all(|short| ran.stdout.contains(short)), "{}", ran.stdout);
        Ok(ran.took)
    }

    pub fn git_log(&self) -> Result<Duration> {
        let ran = self.repository.git("log -1 main")?;
        assert!(ran.stdout.contains("Ringctl-Change"), "{}", ran.stdout);
        Ok(ran.took)
    }

    pub fn run(&self) -> Result<Duration> {
        Ok(self.rolled_out()?.1)
    }

    /// A copy in which every change is done, and how long `run` took over that.
    pub fn rolled_out(&self) -> Result<(Repository, Duration)> {
        let copy = self.repository.copy()?;
        let took = copy.ringctl("run")?.took;
        assert_eq!(copy.models_tree()?, self.edited_tree);
        for id in &self.ids {
            assert_eq!(copy.state(id)?, "done");
        }
        Ok((copy, took))
    }

    pub fn fast_import(&self) -> Result<Duration> {
        let copy = self.repository.copy()?;
        let took = copy.import([&self.edited[..]])?.took;
        assert_eq!(copy.models_tree()?, self.edited_tree);
        Ok(took)
    }

    pub fn script(&self) -> Result<Duration> {
        let copy = self.repository.copy()?;
        copy.git("switch --quiet main")?;
        let took = time(copy.command("sh").args(["-c", SCRIPT, "sh", FIELD, NEW]), "")?.took;
        assert_eq!(copy.models_tree()?, self.edited_tree);
        Ok(took)
    }
}

/// A fleet with nothing to do.
pub struct Idle(Repository);

impl Idle {
    /// Its history is copies of one real change, a commit each, spread over a year.
    pub fn with_history(cells: usize, changes: usize) -> Result<Self> {
        let repository = Repository::with_fleet(Shape::json(cells), "")?;
        if changes == 0 {
            return Ok(Self(repository));
        }
        let real = repository.author(&format!("--cell cell-00000 {FIELD} {NEW}"))?;
        repository.ringctl("run")?;
        let path = repository.git("ls-tree -r --name-only main .ringctl/history")?.stdout;
        let record = repository.git(&format!("show main:{}", path.trim()))?.stdout;
        let copy = |number: usize| {
            let month = 1 + number * 12 / changes;
            let id = format!("2025{month:02}01-instrumentor-version-{number:04x}");
            let path = format!(".ringctl/history/2025-{month:02}/{id}.json");
            File { path, text: record.replace(&real, &id) }
        };
        let copies: Vec<_> = (1..changes).map(copy).collect();
        repository.import(copies.chunks(1))?;
        repository.pack()?;
        let last = repository.ringctl(&format!("--format json show {:04x}", changes - 1))?;
        assert_eq!(last.json()?["state"], "done");
        Ok(Self(repository))
    }

    /// `status` or `run`, which must find nothing and write nothing.
    pub fn ringctl(&self, command: &str) -> Result<Duration> {
        let before = self.0.git("rev-parse main")?.stdout;
        let ran = self.0.ringctl(command)?;
        assert_eq!(ran.stdout.lines().next(), Some("no change is under way"));
        assert_eq!(self.0.git("rev-parse main")?.stdout, before);
        Ok(ran.took)
    }
}
