//! Who has claimed which requests.

use rsm_plugin::Binding;
use rsm_wire::{Header, Method, Status, oui_of};

use crate::{Claim, Error, ErrorKind, Result};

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
            for (other, owner) in earlier {
                let shared = other.methods() & claim.methods();
                if shared != 0
                    && client_binding(other) == client_binding(claim)
                    && other.attribute() == claim.attribute()
                {
                    let clash = describe(claim, shared);
                    return Err(Error::new(
                        ErrorKind::Busy,
                        format!("{name} and {owner} both claim {clash}; load only one of them"),
                    ));
                }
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
        let found = self.claims.iter().find(|(claim, _)| claim.covers(mad));
        found.map(|(_, claimant)| *claimant).ok_or_else(|| {
            let claims = self.claims.iter().map(|(claim, _)| claim);
            let mut of_class = claims
                .filter(|claim| claim.class() == header.class() && claim.oui() == oui_of(mad))
                .peekable();
            if of_class.peek().is_some()
                && of_class.all(|claim| claim.version() != header.class_version())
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
                .entry((claim.class().0, claim.version(), claim.oui()))
                .or_insert(client_binding(claim))
                .methods |= claim.methods();
        }
        bindings.into_values().collect()
    }

    pub(super) fn claimants(&self, binding: &Binding) -> Vec<usize> {
        let bound = self.claims.iter().filter(|(claim, _)| {
            client_binding(claim).shares_class(binding) && claim.oui() == binding.oui
        });
        let claimants: std::collections::BTreeSet<_> =
            bound.map(|(_, claimant)| *claimant).collect();
        claimants.into_iter().collect()
    }
}
