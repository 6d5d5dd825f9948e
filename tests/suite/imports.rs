//! Modules import only from lower layers of the map in `docs/architecture.md`, and there are no import cycles.

use std::collections::{BTreeMap, BTreeSet};

use syn::visit::{self, Visit};

use crate::lab::{files_below, project};

/// The layers, highest first. A module belongs to the longest entry that its path starts with.
const MAP: [&str; 24] = [
    "cli",
    "serve",
    "report",
    "input",
    "input::prometheus",
    "input::history",
    "input::policy",
    "input::scenario",
    "input::manifests",
    "input::platforms",
    "input::trace",
    "input::doc",
    "study",
    "setup",
    "sim",
    "measure",
    "history",
    "policy",
    "scenario",
    "bisect",
    "error",
    "random",
    "statistics",
    "units",
];

/// Imports that the order of the layers allows, but that are forbidden anyway, as (importer, imported).
const FORBIDDEN: [(&str, &str); 5] =
    [("serve", "sim"), ("input", "sim"), ("report", "setup"), ("report", "sim"), ("report", "study::case")];

/// For each module, the others that it imports from.
type Graph = BTreeMap<String, BTreeSet<String>>;

/// Every path that a file names, in `use` items and in code. Unit tests do not count.
#[derive(Default)]
struct Paths {
    prefix: Vec<String>,
    found: Vec<Vec<String>>,
}

impl<'a> Visit<'a> for Paths {
    fn visit_use_path(&mut self, path: &'a syn::UsePath) {
        self.prefix.push(path.ident.to_string());
        visit::visit_use_path(self, path);
        self.prefix.pop();
    }

    fn visit_use_name(&mut self, name: &'a syn::UseName) {
        self.found.push([&self.prefix[..], &[name.ident.to_string()]].concat());
    }

    fn visit_use_rename(&mut self, name: &'a syn::UseRename) {
        self.found.push([&self.prefix[..], &[name.ident.to_string()]].concat());
    }

    fn visit_use_glob(&mut self, _: &'a syn::UseGlob) {
        self.found.push(self.prefix.clone());
    }

    fn visit_path(&mut self, path: &'a syn::Path) {
        if path.segments.len() > 1 {
            self.found.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &'a syn::Visibility) {}

    fn visit_item_mod(&mut self, _: &'a syn::ItemMod) {}
}

/// Builds the import graph. `sources` has the text of each module, by its path.
fn graph(sources: &BTreeMap<String, String>) -> Graph {
    let resolve = |module: &str, path: Vec<String>| {
        let mut absolute = Vec::from_iter(module.split("::"));
        for segment in &path {
            match segment.as_str() {
                "crate" => absolute.clear(),
                "super" => _ = absolute.pop(),
                name => absolute.push(name),
            }
        }
        // What lib.rs exports may come from anywhere, so it has no place on the map.
        let mut prefixes = (1..=absolute.len()).rev().map(|length| absolute[..length].join("::"));
        prefixes.find(|prefix| sources.contains_key(prefix)).unwrap_or("lib".into())
    };
    let imports = |(module, text): (&String, &String)| {
        let mut paths = Paths::default();
        paths.visit_file(&syn::parse_file(text).unwrap());
        let imported = paths.found.into_iter().map(|path| resolve(module, path)).filter(|other| other != module);
        (module.clone(), imported.collect())
    };
    sources.iter().map(imports).collect()
}

fn is_within(module: &str, part: &str) -> bool {
    module.strip_prefix(part).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

fn wrong_way(graph: &Graph) -> Vec<String> {
    let depth = |module: &str| {
        let parts = (0..MAP.len()).filter(|&index| is_within(module, MAP[index]));
        parts.max_by_key(|&index| MAP[index].len()).unwrap_or_else(|| panic!("{module} is not on the map"))
    };
    let is_wrong = |(from, to): &(&String, &String)| {
        depth(to) < depth(from) || FORBIDDEN.iter().any(|(part, other)| is_within(from, part) && is_within(to, other))
    };
    let imports = graph.iter().flat_map(|(from, imported)| imported.iter().map(move |to| (from, to)));
    imports.filter(is_wrong).map(|(from, to)| format!("{from} imports {to}")).collect()
}

/// The modules that are left after dropping, again and again, those that import nothing or that nothing imports.
fn on_circles(mut graph: Graph) -> Vec<String> {
    loop {
        let before = graph.clone();
        graph.retain(|module, imported| {
            imported.iter().any(|other| before.contains_key(other)) && before.values().any(|it| it.contains(module))
        });
        if graph.len() == before.len() {
            return graph.into_keys().collect();
        }
    }
}

fn our_graph() -> Graph {
    let source = project("src");
    let modules = files_below(&source, "rs").into_iter().map(|path| {
        let file = path.strip_prefix(&source).unwrap().with_extension("");
        let module = Vec::from_iter(file.iter().map(|name| name.to_str().unwrap()).filter(|name| *name != "mod"));
        (module.join("::"), std::fs::read_to_string(&path).unwrap())
    });
    graph(&modules.filter(|(module, _)| !["lib", "main", "python::native"].contains(&module.as_str())).collect())
}

#[test]
fn imports_point_down_the_map() {
    assert_eq!(wrong_way(&our_graph()), [""; 0]);
}

#[test]
fn there_is_no_import_circle() {
    assert_eq!(on_circles(our_graph()), [""; 0]);
}

#[test]
fn an_import_that_points_up_is_found_however_it_is_written() {
    for import in [
        "use crate::{sim::world::World, units};",
        "use super::super::sim::world::*;",
        "fn f(_: crate::sim::world::World) {}",
    ] {
        let sources =
            [("policy::rule", import), ("sim::world", "use crate::policy::rule;"), ("sim", ""), ("units", "")];
        let graph = graph(&sources.into_iter().map(|(module, text)| (module.into(), text.into())).collect());
        assert_eq!(wrong_way(&graph), ["policy::rule imports sim::world"]);
        assert_eq!(on_circles(graph), ["policy::rule", "sim::world"]);
    }
}

#[test]
fn every_path_on_the_architecture_page_exists() {
    let page = std::fs::read_to_string(project("docs/architecture.md")).unwrap();
    let quoted = page.split('`').skip(1).step_by(2);
    let paths = Vec::from_iter(quoted.filter(|text| *text != "src/" && (text.ends_with(".rs") || text.ends_with('/'))));
    assert!(paths.len() > 50);
    for path in paths {
        assert!(std::fs::exists(project(&format!("src/{path}"))).unwrap(), "{path}");
    }
}
