//! How the files of a process bind each other's symbols, beyond those that executed code names.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use object::{ReadCache, elf};
use rustc_hash::FxHashSet;

use crate::Error;
use crate::digest::{self, Digest, Hasher};
use crate::elf::Tables;

/// The names that a file exports and imports, as digests.
#[derive(Debug, Default)]
pub struct Linkage {
    exports: FxHashSet<Digest>,
    /// The exports that are instances of templates and inline functions, the same in every file.
    shared: FxHashSet<Digest>,
    imports: FxHashSet<Digest>,
    /// The imports that are not weak.
    required: Vec<Digest>,
    /// The name under which others need it, and the libraries that it needs.
    name: Digest,
    needed: Vec<Digest>,
    is_program: bool,
}

impl Linkage {
    /// Reads a program or a shared library, which may be stripped.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let file = ReadCache::new(rocsift_sys::open(path)?);
        let tables = Tables::parse(&file)?;
        let by_name =
            |library: &Path| digest::of(library.file_name().unwrap_or_default().as_bytes());
        let soname = tables.dynamic_texts(elf::DT_SONAME)?.pop();
        let needed = tables.dynamic_texts(elf::DT_NEEDED)?;
        let mut linkage = Self {
            name: by_name(soname.map_or(path, Path::new)),
            needed: needed.into_iter().map(Path::new).map(by_name).collect(),
            is_program: tables
                .sections
                .iter()
                .any(|it| tables.name(it).is_ok_and(|it| it == ".interp")),
            ..Self::default()
        };
        for symbol in tables.symbols(elf::SHT_DYNSYM)?.iter().filter(|it| !it.is_local()) {
            let name = digest::of(symbol.name);
            if symbol.is_defined() {
                let is_allocator = symbol.name.starts_with("_Zn") || symbol.name.starts_with("_Zd");
                let is_instance =
                    symbol.binding != elf::STB_GLOBAL && symbol.name.starts_with("_Z");
                linkage.exports.insert(name);
                linkage.shared.extend((is_instance && !is_allocator).then_some(name));
            } else {
                linkage.imports.insert(name);
                linkage.required.extend((symbol.binding != elf::STB_WEAK).then_some(name));
            }
        }
        Ok(linkage)
    }

    /// Whether one of the `unwatched` files may use what this one exports as `name`.
    pub fn may_be_used(&self, name: &str, unwatched: &[&Self]) -> bool {
        self.is_used(&digest::of(name), unwatched)
    }

    /// The digest of what can go wrong although no executed code has changed: this file takes over a
    /// name that the `unwatched` files use, or a `watched` file may not find a name that it needs,
    /// so that it no longer loads.
    pub fn digest(&self, watched: &[&Self], unwatched: &[&Self]) -> Digest {
        let is_used = |name: &&Digest| self.is_used(name, unwatched);
        let all = [watched, unwatched].concat();
        let missing = watched.iter().flat_map(|file| {
            let scope = file.scope(&all);
            file.required
                .iter()
                .filter(move |name| !scope.iter().any(|it| it.exports.contains(name)))
        });
        // Another module may have made its names global, and may lose one.
        let is_anywhere = |name| all.iter().any(|file| file.exports.contains(name));
        let missing = missing
            .map(|name| Hasher::default().digest(*name).number(is_anywhere(name).into()).finish());
        Hasher::default().set(self.exports.iter().filter(is_used).copied()).set(missing).finish()
    }

    /// Those of the `loaded` files in which the loader surely looks for this one's imports: the
    /// programs, and all that they or it need.
    fn scope<'a>(&'a self, loaded: &[&'a Self]) -> Vec<&'a Self> {
        let (mut scope, mut others): (Vec<_>, Vec<_>) = loaded.iter().partition(|it| it.is_program);
        scope.push(self);
        let mut next = 0;
        while let Some(&file) = scope.get(next) {
            scope.extend(others.extract_if(.., |it: &mut &Self| file.needed.contains(&it.name)));
            next += 1;
        }
        scope
    }

    /// A file may also use a name that it exports itself, since the loader takes the first.
    fn is_used(&self, name: &Digest, unwatched: &[&Self]) -> bool {
        let is_shared = self.shared.contains(name);
        unwatched
            .iter()
            .any(|it| it.imports.contains(name) || (!is_shared && it.exports.contains(name)))
    }
}
