//! The settings that may differ by route and model, and how a request comes by its own.

use super::Config;
use super::settings::{Mode, Override, Placement, SourcesIn};
use super::values::Text;
use crate::host::Host;

pub struct Profile<'a> {
    pub mode: Mode,
    pub percent: u32,
    pub placement: Placement,
    pub sources: SourcesIn,
    pub follow_ups: bool,
    pub timeout_ms: u64,
    pub default_timeout_ms: u64,
    pub instruction: &'a str,
    pub nothing_found: &'a str,
}

/// Which of `overrides` fit a request. Its route is known from the start, and its model only from its body.
#[derive(Clone)]
pub struct Fitting {
    places: Vec<usize>,
    knows_model: bool,
}

impl Fitting {
    pub fn of_route(config: &Config, host: &dyn Host) -> Self {
        let mut places = Vec::new();
        if !config.overrides.is_empty() {
            let route = host.property(&["xds", "route_name"]).unwrap_or_default();
            let all = config.overrides.iter().enumerate();
            places.extend(all.filter(|(_, it)| fits(&it.routes, &route)).map(|(place, _)| place));
        }
        Self { places, knows_model: false }
    }

    pub fn learn_model(&mut self, config: &Config, model: &[u8]) {
        self.places.retain(|&place| config.overrides.get(place).is_some_and(|it| fits(&it.models, model)));
        self.knows_model = true;
    }

    /// By the overrides that are sure to apply.
    pub fn profile<'a>(&self, config: &'a Config) -> Profile<'a> {
        let mut profile = Profile {
            mode: config.mode,
            percent: config.percent,
            placement: config.placement,
            sources: config.sources,
            follow_ups: config.follow_ups,
            timeout_ms: config.timeout_ms,
            default_timeout_ms: config.default_timeout_ms,
            instruction: &config.instruction,
            nothing_found: &config.nothing_found,
        };
        for it in self.overrides(config, true) {
            profile = Profile {
                mode: it.mode.unwrap_or(profile.mode),
                percent: it.percent.as_ref().map_or(profile.percent, |it| it.0),
                placement: it.placement.unwrap_or(profile.placement),
                sources: it.sources.unwrap_or(profile.sources),
                follow_ups: it.follow_ups.unwrap_or(profile.follow_ups),
                timeout_ms: it.timeout_ms.as_ref().map_or(profile.timeout_ms, |it| it.0.into()),
                default_timeout_ms: (it.default_timeout_ms.as_ref())
                    .map_or(profile.default_timeout_ms, |it| it.0.into()),
                instruction: it.instruction.as_ref().map_or(profile.instruction, |it| &it.0),
                nothing_found: it.nothing_found.as_ref().map_or(profile.nothing_found, |it| &it.0),
            };
        }
        profile
    }

    /// Whether the default of a caller at this percentile is in `mode`, or may be once the model is known.
    pub fn may_be(&self, mode: Mode, percentile: u32, config: &Config) -> bool {
        let profile = self.profile(config);
        let is_in = percentile < profile.percent;
        let (mut has_mode, mut may_be_in, mut may_be_out) = (profile.mode == mode, is_in, !is_in);
        for it in self.overrides(config, false) {
            has_mode |= it.mode == Some(mode);
            may_be_in |= it.percent.as_ref().is_some_and(|percent| percentile < percent.0);
            may_be_out |= it.percent.as_ref().is_some_and(|percent| percentile >= percent.0);
        }
        if mode == Mode::Off { has_mode || may_be_out } else { has_mode && may_be_in }
    }

    /// Whether the response's body is to name the sources when the client does not say, or may be.
    pub fn may_cite(&self, config: &Config) -> bool {
        let mut places = self.overrides(config, false).filter_map(|it| it.sources);
        self.profile(config).sources != SourcesIn::Header || places.any(|place| place != SourcesIn::Header)
    }

    fn overrides<'a>(&self, config: &'a Config, are_sure: bool) -> impl Iterator<Item = &'a Override> {
        let fitting = self.places.iter().filter_map(|&place| config.overrides.get(place));
        fitting.filter(move |it| (self.knows_model || it.models.is_empty()) == are_sure)
    }
}

fn fits(patterns: &[Text], name: &[u8]) -> bool {
    let fits = |Text(pattern): &Text| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start.as_bytes()),
        None => name == pattern.as_bytes(),
    };
    patterns.is_empty() || patterns.iter().any(fits)
}
