//! Keeps a cell's pins with it when it is renamed or removed.

use crate::fleet::CellName;
use crate::state::{ChangeId, Pin, Stop, Transaction};

/// Gives a cell's pins its new name, or with `None` drops them.
pub fn follow(tx: &mut Transaction, cell: &CellName, to: Option<&CellName>) {
    edit(
        tx,
        |_, pin| if pin.cell == *cell { Some(Pin { cell: to?.clone(), ..pin }) } else { Some(pin) },
    );
}

pub fn edit(tx: &mut Transaction, becomes: impl Fn(&ChangeId, Pin) -> Option<Pin>) {
    for (id, stop) in tx.world().pins.clone() {
        let each: Vec<_> = stop.each.iter().filter_map(|pin| becomes(&id, pin.clone())).collect();
        if each != stop.each {
            tx.set_pin(&id, Stop { each, ..stop });
        }
    }
}
