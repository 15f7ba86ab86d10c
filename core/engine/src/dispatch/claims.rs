//! Who has claimed which requests.

use rsm_plugin::Binding;
use rsm_wire::{Class, Header, Method, Status};

use crate::{Claim, Error, ErrorKind, Result};

/// The OUI in a vendor class's MAD, and zero for other classes.
#[inline]
pub fn oui_of(class: Class, mad: &[u8]) -> u32 {
    match mad.get(37..40) {
        Some(&[high, middle, low]) if class.has_oui() => u32::from_be_bytes([0, high, middle, low]),
        _ => 0,
    }
}

fn method_names(mask: u128) -> String {
    let methods = (0..128).filter(|method| mask >> method & 1 != 0);
    methods
        .map(|method| Method(method).to_string())
        .collect::<Vec<_>>()
        .join("/")
}

fn describe(claim: &Claim, methods: u128) -> String {
    let class = claim.class();
    let attribute = match claim.attribute() {
        Some(attribute) => attribute
            .name(class)
            .map_or(attribute.to_string(), str::to_owned),
        None => "any attribute".to_owned(),
    };
    let oui = if class.has_oui() {
        format!(", OUI {:#08x}", claim.oui())
    } else {
        String::new()
    };
    format!(
        "{}({attribute}) in class {class} version {}{oui}",
        method_names(methods),
        claim.version()
    )
}

/// A claim in words, such as `Get(ClassPortInfo) in class SubnAdm version 2`.
pub fn describe_claim(claim: &Claim) -> String {
    describe(claim, claim.methods())
}

/// Refuses what a dispatcher would, given these names and their claims.
pub fn check_clashes<'a>(
    claimants: impl IntoIterator<Item = (&'a str, &'a [Claim])>,
) -> Result<()> {
    let mut all = Claims::default();
    claimants
        .into_iter()
        .try_for_each(|(name, claims)| all.add(name, claims))
}

fn client_binding(claim: &Claim) -> Binding {
    Binding::new(claim.class(), claim.version()).with_oui(claim.oui())
}

fn check(claim: &Claim) -> Result<()> {
    if claim.methods() == 0 {
        Err(Error::invalid("it names no request method"))
    } else if !claim.class().has_oui() && claim.oui() != 0 {
        Err(Error::invalid("only classes 0x30 to 0x4f have an OUI"))
    } else {
        client_binding(claim).check()
    }
}

#[derive(Default)]
pub(super) struct Claims {
    /// With the claimant's index. Claims of one attribute come before claims of any.
    claims: Vec<(Claim, usize)>,
    names: Vec<String>,
}

impl Claims {
    /// Adds the next claimant, with all of its claims or none.
    pub(super) fn add(&mut self, name: &str, claims: &[Claim]) -> Result<()> {
        for claim in claims {
            check(claim).map_err(|error| {
                error.context(format!("{name} claims {}", describe_claim(claim)))
            })?;
            let earlier = self
                .claims
                .iter()
                .map(|(claim, claimant)| (claim, self.name(*claimant)));
            for (other, owner) in earlier.filter(|(other, _)| {
                (other.class(), other.version()) == (claim.class(), claim.version())
            }) {
                let shared = other.methods() & claim.methods();
                let clash = if other.oui() != claim.oui() {
                    format!(
                        "class {} version {}, with different OUIs",
                        claim.class(),
                        claim.version()
                    )
                } else if shared != 0 && other.attribute() == claim.attribute() {
                    describe(claim, shared)
                } else {
                    continue;
                };
                return Err(Error::new(
                    ErrorKind::Busy,
                    format!("{name} and {owner} both claim {clash}; load only one of them"),
                ));
            }
        }
        self.claims
            .extend(claims.iter().map(|claim| (*claim, self.names.len())));
        self.claims
            .sort_by_key(|(claim, _)| claim.attribute().is_none());
        self.names.push(name.to_owned());
        Ok(())
    }

    pub(super) fn name(&self, claimant: usize) -> &str {
        &self.names[claimant]
    }

    /// The claimant of a request, or the status that says why there is none.
    #[inline]
    pub(super) fn find(&self, header: &Header, mad: &[u8]) -> Result<usize, Status> {
        let (class, version, attribute) =
            (header.class(), header.class_version(), header.attribute());
        let (method, oui) = (1 << (header.method().0 & 0x7F), oui_of(class, mad));
        let of_class = || {
            self.claims
                .iter()
                .filter(|(claim, _)| claim.class() == class && claim.oui() == oui)
        };
        let found = of_class().find(|(claim, _)| {
            claim.attribute().is_none_or(|claimed| claimed == attribute)
                && claim.version() == version
                && claim.methods() & method != 0
        });
        found.map(|(_, claimant)| *claimant).ok_or_else(|| {
            if of_class().next().is_some()
                && of_class().all(|(claim, _)| claim.version() != version)
            {
                Status::BAD_VERSION
            } else {
                Status::BAD_ATTRIBUTE
            }
        })
    }

    pub(super) fn bindings(&self) -> Vec<Binding> {
        let mut bindings = std::collections::BTreeMap::new();
        for (claim, _) in &self.claims {
            bindings
                .entry((claim.class().0, claim.version()))
                .or_insert(client_binding(claim))
                .methods |= claim.methods();
        }
        bindings.into_values().collect()
    }

    pub(super) fn claimants(&self, binding: &Binding) -> Vec<usize> {
        let bound = self.claims.iter().filter(|(claim, _)| {
            (claim.class(), claim.version()) == (binding.class, binding.version)
        });
        let claimants: std::collections::BTreeSet<_> =
            bound.map(|(_, claimant)| *claimant).collect();
        claimants.into_iter().collect()
    }
}
