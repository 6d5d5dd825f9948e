//! The capacity review of a fleet: a first page with the totals and the top actions, and then each service.

mod first_page;
pub(crate) mod fleet;
mod rows;
mod services;
mod words;

use std::io;

use super::document::{Block, Detail, Document};
use super::folder::Folder;
use super::text::counted;
use fleet::Fleet;

/// Writes `review.csv` and `review.md`, and `review.json` if it is wanted.
pub(crate) fn write(fleet: &Fleet, folder: &Folder, json: bool) -> io::Result<()> {
    rows::of(fleet).save(folder, "review", json)?;
    folder.write(&["review"], "md", page(fleet).markdown())
}

pub(crate) fn summary(fleet: &Fleet, detail: Detail) -> Document {
    if detail == Detail::Full {
        return page(fleet);
    }
    let mut blocks = vec![first_page::lead(fleet)];
    blocks.extend(first_page::actions(fleet));
    blocks.extend([services::table(fleet), services::legend(fleet), Block::List(first_page::caveats(fleet))]);
    Document(blocks)
}

pub(crate) fn page(fleet: &Fleet) -> Document {
    let count = counted((fleet.services.len() + fleet.not_run.len()) as f64, "service");
    let mut blocks = vec![
        Block::Title(format!("Capacity review of {count}")),
        first_page::key_figures(fleet),
        first_page::lead(fleet),
    ];
    blocks.extend(first_page::actions(fleet));
    blocks.push(Block::Heading("What the figures rest on".into()));
    blocks.push(Block::List(first_page::caveats(fleet).into_iter().chain(words::rules(fleet.margins)).collect()));
    blocks.extend([Block::Title("The services".into()), services::table(fleet), services::legend(fleet)]);
    blocks.push(Block::List(fleet.notes.clone()));
    blocks.extend(services::not_run(fleet));
    blocks.extend(fleet.services.iter().flat_map(|service| services::section(fleet, service)));
    Document(blocks)
}
