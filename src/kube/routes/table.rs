//! Reads the routes of a snapshot, and sets their rules at their entrances.

use std::rc::Rc;

use super::json;
use super::matcher::Way;
use super::router::{Router, Routes};
use super::rule::{Route, Rule};
use crate::kube::cache::{Optional, Snapshot, Unread};
use crate::kube::error::ApiError;
use crate::model::route::{RouteKind, RouteName};

/// One router's routes.
pub struct Table<'a> {
    router: &'static dyn Router,
    pub routes: Routes<'a>,
    /// The kinds that the account may not list in one of the namespaces that it was asked for.
    pub forbidden: Vec<(RouteKind, ApiError)>,
}

impl<'a> Table<'a> {
    /// The routes of the watched namespace, and of `also` if that is another.
    pub fn read(
        router: &'static dyn Router,
        snapshot: &'a Snapshot,
        watched: &'a str,
        also: &str,
    ) -> Result<Self, Unread> {
        let namespaces: Vec<String> =
            [watched].into_iter().chain((also != watched).then_some(also)).map(str::to_owned).collect();
        let key = || format!("routes {:?} {namespaces:?}", router.kinds().first());
        let read = snapshot.remembered(key, || {
            let places = namespaces
                .iter()
                .flat_map(|namespace| router.kinds().iter().map(move |kind| (namespace, kind)));
            let lists: Vec<_> =
                places.map(|(namespace, &(kind, api))| (kind, snapshot.list(api, namespace))).collect();
            let (mut all, mut forbidden) = (Vec::new(), Vec::new());
            for (kind, list) in lists {
                match list.or_absent() {
                    Err(Unread::Forbidden(error)) => forbidden.push((kind, error)),
                    list => all.extend(list?.into_iter().map(|object| Route { kind, object })),
                }
            }
            Ok((Rc::new(oldest_first(all)), forbidden))
        })?;
        let (all, forbidden) = Rc::unwrap_or_clone(read);
        Ok(Self { router, routes: Routes { all, namespaces, watched, snapshot }, forbidden })
    }

    /// Adds the routes of all other namespaces, if the account may list them.
    pub fn widen(&mut self) -> Result<(), Unread> {
        self.routes.namespaces.push(String::new());
        let Routes { all, namespaces, watched, snapshot } = &self.routes;
        let key = || format!("widened {:?} {namespaces:?}", self.router.kinds().first());
        let widened = snapshot.remembered(key, || {
            let mut all = all.to_vec();
            for &(kind, api) in self.router.kinds() {
                // A kind that the cluster lacks, or that is forbidden here, is not worth another call.
                if snapshot.list(api, watched).is_ok() {
                    let routes = snapshot
                        .list(api, "")
                        .if_permitted()?
                        .into_iter()
                        .map(|object| Route { kind, object });
                    all.extend(routes.filter(|route| route.namespace() != *watched));
                }
            }
            Ok(oldest_first(all))
        })?;
        self.routes.all = widened;
        Ok(())
    }

    /// Fails if any of its kinds may not be listed.
    pub fn whole(self) -> Result<Self, Unread> {
        match self.forbidden.first() {
            Some((_, error)) => Err(Unread::Forbidden(error.clone())),
            None => Ok(self),
        }
    }

    /// Has a change of that route read at once.
    pub fn wake_on(&self, namespace: &str, route: &RouteName) {
        for (_, api) in self.router.kinds().iter().filter(|(kind, _)| *kind == route.kind) {
            self.routes.snapshot.wake_on(*api, namespace, &route.name);
        }
    }

    pub fn rules(&self) -> Result<Rc<Vec<Rule>>, Unread> {
        let key = || format!("rules {:?} {:?}", self.router.kinds().first(), self.routes.namespaces);
        self.routes.snapshot.remembered(key, || self.router.rules(&self.routes))
    }

    /// Finding a rule's entrances may take calls to the API, so callers pass only the rules that matter.
    pub fn ways<'r>(&self, rules: impl IntoIterator<Item = &'r Rule>) -> Result<Vec<Way>, Unread> {
        let Some(&(router, _)) = self.router.kinds().first() else { return Ok(Vec::new()) };
        let mut ways = Vec::new();
        for rule in rules {
            let entrances = self.router.entrances(rule, &self.routes)?.into_iter();
            ways.extend(
                entrances.filter_map(|entrance| Way::new(router, rule, entrance, self.routes.watched)),
            );
        }
        Ok(ways)
    }
}

fn oldest_first(routes: Vec<Route>) -> Vec<Route> {
    let mut sorted: Vec<&Route> = routes.iter().collect();
    sorted.sort_by_cached_key(|route| json::seniority(&route.object));
    sorted.into_iter().cloned().collect()
}
