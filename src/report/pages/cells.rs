//! The list of cells.

use maud::{Markup, html};

use super::layout::{Section, page};
use super::parts::{
    Tone, app_filter, badge, cell_link, choice_filter, filters, nothing, paged, text_filter,
};
use super::site::Site;
use crate::fleet::{CellName, Target, on_cell};
use crate::words::count;

const CELLS_A_PAGE: usize = 100;
/// With more apps than this, a row names only those that are unlike their ring.
const MOST_APPS: usize = 5;
const STATES: [(&str, Tone); 5] = [
    ("failed", Tone::Bad),
    ("quarantined", Tone::Warning),
    ("unreconciled", Tone::Warning),
    ("pinned", Tone::Held),
    ("pending", Tone::Active),
];

fn states(site: &Site, cell: &CellName) -> impl Iterator<Item = (&'static str, Tone)> + use<> {
    let (world, status) = (site.world, site.status);
    let holds = [
        world
            .changes
            .values()
            .any(|change| on_cell(&change.progress.failures, cell).next().is_some()),
        world.quarantines.contains_key(cell),
        status.unreconciled.contains(cell),
        status.pins.iter().any(|pin| pin.cell == *cell),
        world.ledger.accounts.on_cell(cell).any(|(_, account)| account.pending.is_some()),
    ];
    STATES.into_iter().zip(holds).filter_map(|(state, holds)| holds.then_some(state))
}

pub fn badges(site: &Site, cell: &CellName) -> Markup {
    html! { @for (state, tone) in states(site, cell) { (badge(tone, state)) " " } }
}

pub fn render(site: &Site) -> String {
    let (config, fleet, query) = (&site.world.config, &site.world.fleet, site.query);
    let apps = std::collections::BTreeSet::from_iter(
        fleet.apps().iter().filter(|app| query.has_app(fleet, app)),
    );
    let fitting = |cell: &CellName| {
        fleet.on(cell).map(|target| &**target).filter(|target| {
            let version = || site.mask.text(site.versions.of(&target.name).map_or("", |it| it));
            apps.contains(target.app())
                && query.get("version").is_none_or(|wanted| wanted == version())
        })
    };
    let mut cells = Vec::from_iter(fleet.cells().filter(|cell| {
        let name = &cell.name.cell;
        query.is("ring", config.ring_name(cell.ring))
            && query.is_in("name", name)
            && query
                .get("state")
                .is_none_or(|wanted| states(site, name).any(|(state, _)| state == wanted))
            && fitting(name).next().is_some()
    }));
    cells.sort_by_key(|cell| cell.ring);
    let (shown, pager) = paged(site, &cells, CELLS_A_PAGE);
    let fields = html! {
        (text_filter(site, "name", "Name"))
        (app_filter(site))
        (text_filter(site, "version", "Version"))
        (choice_filter(site, "ring", "Ring", config.rings.iter().map(|ring| &*ring.name)))
        (choice_filter(site, "state", "State", STATES.map(|(state, _)| state)))
    };
    let content = html! {
        div.head { div { h1 { "Cells" } p.meta { (count(cells.len(), "cell")) } } (filters(site, "/cells", fields)) }
        section #list {
            @if shown.is_empty() { (nothing("No cell fits these filters.")) } @else {
                div.card { table.list {
                    thead { tr { th { "Cell" } th { "Ring" } th { "State" } th.grow { "Versions" } } }
                    tbody { @for cell in shown {
                        @let name = &cell.name.cell;
                        tr id={ "cell-" (name) } {
                            th scope="row" { (cell_link(name)) }
                            td { (config.ring_name(cell.ring)) }
                            td { (badges(site, name)) }
                            td.grow { (versions(site, fitting(name).collect())) }
                        }
                    } }
                } }
                p.hint { span.version.odd { "Marked" } " is a version that most cells of the ring do not run." }
            }
            (pager)
        }
    };
    page(site, Section::Cells, "Cells", content)
}

fn versions(site: &Site, mut targets: Vec<&Target>) -> Markup {
    let is_odd = |target: &Target| site.versions.unlike_its_ring(target).is_some();
    let all = targets.len();
    if all > MOST_APPS {
        targets.retain(|target| is_odd(target));
    }
    let (odd, rest) = (targets.len().saturating_sub(MOST_APPS), all - targets.len());
    html! {
        @for target in targets.iter().take(MOST_APPS) {
            span.version.odd[is_odd(target)] {
                @if let Some(app) = site.world.fleet.shown(target.app()) { small { (app) } }
                span { (site.versions.of(&target.name).map_or("none", |it| it)) }
            }
        }
        @if odd > 0 { span.muted { "and " (odd) " more; " } }
        @if rest > 0 { span.muted { (count(rest, "app")) ", as usual in its ring" } }
    }
}
