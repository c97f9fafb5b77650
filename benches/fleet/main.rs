//! Times the real binary on generated fleets, side by side with git. See docs/performance.md.

mod jobs;
mod models;
mod repository;
mod table;

use std::process::Command;

use clap::{Parser, ValueEnum};

use self::jobs::{Idle, Queued};
use self::models::Format;
use self::table::{at_most, faster, medians, megabytes};

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

const SMALL_FLEET: usize = 10;
const ENDED_CHANGES: usize = 10_000;
const QUEUED_CHANGES: [usize; 2] = [10, 100];

/// How often a job is timed: the shorter it is, the more its time varies.
const ROUNDS_OF_MILLISECONDS: usize = 51;
const ROUNDS_OF_A_SECOND: usize = 5;
const ROUNDS_OF_LONGER: usize = 3;

#[derive(Parser)]
#[command(bin_name = "cargo bench --")]
struct Args {
    /// What to measure; left out, everything
    parts: Vec<Part>,
    /// The size of the large fleet
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u16).range(100..))]
    cells: u16,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Git,
    Script,
    Formats,
    Canaries,
    History,
    Startup,
    Cells,
    Queue,
    Memory,
    Bookkeeping,
}

fn main() -> Result<()> {
    let args = Args::parse();
    // `cargo test --all-targets` starts this too, with a debug build whose times mean nothing.
    if !args.bench {
        return Ok(());
    }
    let cells = usize::from(args.cells);
    let fleet = Queued::one(cells, Format::Json)?;
    fleet.refuses_an_invalid_value()?;
    table::header()?;
    for part in if args.parts.is_empty() { Part::value_variants() } else { &args.parts } {
        match part {
            Part::Git => against_git(&fleet),
            Part::Script => against_a_script(&fleet),
            Part::Formats => other_formats(&fleet, cells),
            Part::Canaries => varied_canaries(cells),
            Part::History => [cells, SMALL_FLEET].into_iter().try_for_each(long_history),
            Part::Startup => startup(),
            Part::Cells => more_cells(&fleet, cells),
            Part::Queue => longer_queue(cells / 10),
            Part::Memory => memory(&fleet),
            Part::Bookkeeping => bookkeeping(&fleet),
        }?;
    }
    Ok(())
}

fn against_git(fleet: &Queued) -> Result<()> {
    let [preview, read, run, write] = medians(
        ROUNDS_OF_A_SECOND,
        [&|| fleet.preview(), &|| fleet.cat_file(), &|| fleet.run(), &|| fleet.fast_import()],
    )?;
    at_most(10.0, "`preview`", preview, "`git cat-file --batch`", read)?;
    at_most(4.0, "`run`", run, "`git fast-import`", write)
}

fn varied_canaries(cells: usize) -> Result<()> {
    let (varied, by_name) = (Queued::in_steps(cells, "varied")?, Queued::in_steps(cells, "name")?);
    let [varied, by_name] =
        medians(ROUNDS_OF_A_SECOND, [&|| varied.preview(), &|| by_name.preview()])?;
    at_most(1.5, "`preview` in steps, varied order", varied, "by name", by_name)
}

fn against_a_script(fleet: &Queued) -> Result<()> {
    if !is_installed("jq") || !is_installed("check-jsonschema") {
        return table::skipped("`run` against a script", "jq and check-jsonschema");
    }
    // The script runs once: it takes over a minute, which is a sum of thousands of short runs.
    let ([run], script) = (medians(ROUNDS_OF_A_SECOND, [&|| fleet.run()])?, fleet.script()?);
    faster(30.0, "`run`", run, "jq, check-jsonschema, `git commit`", script)
}

fn other_formats(json: &Queued, cells: usize) -> Result<()> {
    let (yaml, toml) = (Queued::one(cells, Format::Yaml)?, Queued::one(cells, Format::Toml)?);
    yaml.refuses_an_invalid_value()?;
    toml.refuses_an_invalid_value()?;
    for (name, job) in [("preview", Queued::preview as fn(&_) -> _), ("run", Queued::run)] {
        let [json, yaml, toml] =
            medians(ROUNDS_OF_A_SECOND, [&|| job(json), &|| job(&yaml), &|| job(&toml)])?;
        at_most(3.0, &format!("`{name}`, YAML"), yaml, "JSON", json)?;
        at_most(3.0, &format!("`{name}`, TOML"), toml, "JSON", json)?;
    }
    Ok(())
}

fn long_history(cells: usize) -> Result<()> {
    let (old, new) = (Idle::with_history(cells, ENDED_CHANGES)?, Idle::with_history(cells, 0)?);
    for command in ["status", "run"] {
        let [old, new] =
            medians(ROUNDS_OF_MILLISECONDS, [&|| old.ringctl(command), &|| new.ringctl(command)])?;
        let job = format!("idle `{command}`, {cells} cells, {ENDED_CHANGES} ended changes");
        at_most(1.5, &job, old, "none ended", new)?;
    }
    Ok(())
}

fn startup() -> Result<()> {
    let fleet = Queued::one(SMALL_FLEET, Format::Json)?;
    let [status, log] = medians(ROUNDS_OF_MILLISECONDS, [&|| fleet.status(), &|| fleet.git_log()])?;
    at_most(5.0, &format!("`status`, {SMALL_FLEET} cells"), status, "`git log -1`", log)
}

fn more_cells(large: &Queued, cells: usize) -> Result<()> {
    let small = Queued::one(cells / 10, Format::Json)?;
    for (name, job) in [("preview", Queued::preview as fn(&_) -> _), ("run", Queued::run)] {
        let [large, small] = medians(ROUNDS_OF_A_SECOND, [&|| job(large), &|| job(&small)])?;
        let (job, against) = (format!("`{name}`, {cells} cells"), format!("{} cells", cells / 10));
        at_most(12.0, &job, large, &against, small)?;
    }
    Ok(())
}

fn longer_queue(cells: usize) -> Result<()> {
    let [few, many] = QUEUED_CHANGES;
    let (short, long) = (Queued::many(cells, few)?, Queued::many(cells, many)?);
    for (name, job) in [("status", Queued::status as fn(&_) -> _), ("run", Queued::run)] {
        let [long, short] = medians(ROUNDS_OF_LONGER, [&|| job(&long), &|| job(&short)])?;
        let job = format!("`{name}`, {cells} cells, {many} queued changes");
        at_most(12.0, &job, long, &format!("{few} queued"), short)?;
    }
    Ok(())
}

fn memory(fleet: &Queued) -> Result<()> {
    if !is_installed("time") {
        return table::skipped("peak memory", "GNU time");
    }
    for command in ["preview", "run"] {
        let peaks = (0..ROUNDS_OF_LONGER).map(|_| fleet.peak_memory(command));
        let peak = megabytes(peaks.collect::<Result<Vec<_>>>()?.into_iter().max().unwrap_or(0));
        let (job, shown) = (format!("peak memory of `{command}`"), format!("{peak:.0} MB"));
        table::row([&job, &shown, "", &shown, "under 200 MB"], peak < 200.0)?;
    }
    Ok(())
}

fn bookkeeping(fleet: &Queued) -> Result<()> {
    let (done, _) = fleet.rolled_out()?;
    let (state, models) =
        (megabytes(done.bytes_in(".ringctl")?), megabytes(done.bytes_in("rings")?));
    let percent = 100.0 * state / models;
    let (state, models) = (format!("{state:.2} MB"), format!("the models: {models:.1} MB"));
    let columns = ["left in `state_dir`", &state, &models, &format!("{percent:.1}%"), "under 5%"];
    table::row(columns, percent < 5.0)
}

fn is_installed(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok_and(|output| output.status.success())
}
