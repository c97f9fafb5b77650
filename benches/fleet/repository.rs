//! Scratch git repositories, and the commands that are timed in them.

use std::fmt::Write as _;
use std::io::{Seek, Write as _};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::Result;
use crate::models::{self, FIELD, File, OLD, Shape};

pub const RINGCTL: &str = env!("CARGO_BIN_EXE_ringctl");

/// A command that succeeded.
pub struct Ran {
    pub took: Duration,
    pub stdout: String,
}

impl Ran {
    pub fn json(&self) -> Result<Value> {
        Ok(serde_json::from_str(&self.stdout)?)
    }
}

/// A fleet on `main`, which is not checked out. It has no remote.
pub struct Repository {
    folder: TempDir,
}

impl Repository {
    pub fn with_fleet(shape: Shape, each_ring: &str) -> Result<Self> {
        Self::with(models::all(shape, OLD)?, models::config("rings", shape.format, each_ring))
    }

    pub fn with(mut files: Vec<File>, config: String) -> Result<Self> {
        let repository = Self { folder: TempDir::new()? };
        repository.git("init --quiet --template= --initial-branch=elsewhere")?;
        repository.git("config user.name Benchmark")?;
        repository.git("config user.email benchmark@example.com")?;
        repository.git("config gc.auto 0")?;
        files.push(File { path: "ringctl.toml".into(), text: config });
        files.push(File { path: "schema.json".into(), text: models::SCHEMA.into() });
        repository.run("git", "fast-import --quiet", &commit(&files)?)?;
        repository.pack()?;
        Ok(repository)
    }

    /// Leaves one pack, as a fresh clone has.
    pub fn pack(&self) -> Result<()> {
        self.git("repack -a -d -f --quiet").map(drop)
    }

    /// A job that writes gets a copy each time, since git skips objects that it has already.
    pub fn copy(&self) -> Result<Self> {
        let copy = Self { folder: TempDir::new()? };
        time(copy.command("cp").arg("-R").arg(self.folder.path().join(".git")).arg("."), "")?;
        Ok(copy)
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder);
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    pub fn run(&self, program: &str, args: &str, input: &str) -> Result<Ran> {
        time(self.command(program).args(args.split(' ')), input)
    }

    pub fn git(&self, args: &str) -> Result<Ran> {
        self.run("git", args, "")
    }

    pub fn ringctl(&self, args: &str) -> Result<Ran> {
        self.run(RINGCTL, args, "")
    }

    /// The largest resident set of `ringctl ARGS` or of any git that it starts, in bytes. It needs GNU time.
    pub fn peak_memory(&self, args: &str) -> Result<usize> {
        self.run("time", &format!("--format=%M --output=peak {RINGCTL} {args}"), "")?;
        Ok(std::fs::read_to_string(self.folder.path().join("peak"))?.trim().parse::<usize>()?
            * 1024)
    }

    /// Replaces text in ringctl.toml, in a commit of its own.
    pub fn configure(&self, old: &str, new: &str) -> Result<()> {
        let text = self.git("show main:ringctl.toml")?.stdout.replacen(old, new, 1);
        self.import([&[File { path: "ringctl.toml".into(), text }][..]]).map(drop)
    }

    pub fn state(&self, id: &str) -> Result<Value> {
        Ok(self.ringctl(&format!("--format json show {id}"))?.json()?["state"].take())
    }

    /// Queues a change of `FIELD` in every cell, and returns its id.
    pub fn queue(&self, version: &str) -> Result<String> {
        self.author(&format!("--ring 0 --through all {FIELD} {version}"))
    }

    pub fn author(&self, update: &str) -> Result<String> {
        let authored = self.ringctl(&format!("--format json update {update}"))?.json()?;
        Ok(authored["id"].as_str().ok_or("`update` printed no id")?.to_owned())
    }

    /// Adds a commit to main for each list of files.
    pub fn import<'a>(&self, commits: impl IntoIterator<Item = &'a [File]>) -> Result<Ran> {
        let mut stream = String::from("reset refs/heads/main\nfrom refs/heads/main^0\n");
        for files in commits {
            stream += &commit(files)?;
        }
        self.run("git", "fast-import --quiet", &stream)
    }

    /// The id of the tree that holds the models. Equal ids mean equal bytes in every model.
    pub fn models_tree(&self) -> Result<String> {
        Ok(self.git("rev-parse main:rings")?.stdout)
    }

    /// The size of all the files under a folder of main.
    pub fn bytes_in(&self, folder: &str) -> Result<usize> {
        let sizes = self.git(&format!("ls-tree -r --format=%(objectsize) main:{folder}"))?;
        Ok(sizes.stdout.lines().map(str::parse::<usize>).sum::<Result<_, _>>()?)
    }
}

/// One commit to main, for `git fast-import`.
fn commit(files: &[File]) -> Result<String> {
    let mut stream = String::from("commit refs/heads/main\n");
    stream += "committer Benchmark <benchmark@example.com> 1700000000 +0000\ndata 4\nedit\n";
    for File { path, text } in files {
        writeln!(stream, "M 100644 inline {path}\ndata {}\n{text}", text.len())?;
    }
    Ok(stream)
}

/// Wall-clock time from start to exit. Input and output are files, so no pipe holds it up.
pub fn time(command: &mut Command, input: &str) -> Result<Ran> {
    let (mut stdin, mut stdout) = (tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    command.stdin(stdin).stdout(stdout.try_clone()?);
    let start = Instant::now();
    let output = command.output()?;
    let took = start.elapsed();
    stdout.rewind()?;
    let stdout = std::io::read_to_string(stdout)?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{command:?} failed:\n{stdout}{stderr}").into());
    }
    Ok(Ran { took, stdout })
}
