//! Variograms and kriging in R, with gstat.

use super::fits::in_r;
use super::fits::{frozen, subset, with_levels};
use super::literals::{name, numbers, print, texts};
use super::{Asked, Script};
use crate::analysis::geostat::Kriging;
use crate::data::Dataset;
use crate::engine::Object;
use crate::engine::args::Args;
use crate::engine::results::stored_or_made;
use crate::engine::verbs::{kriging, locate, subject};
use crate::error::Result;
use crate::geo::{Geometry, Shape, Vgm, duplicates, weighted_sse};
use crate::lang::{Expr, Node, number_text};
use crate::model::{Coordinates, Model};
use crate::num::summary::{assign_folds, sorted};
use crate::{bail, error};

/// The arguments of `variogram` that are numbers, with gstat's names for them.
const BINNING: [(&str, &str); 4] =
    [("cutoff", "cutoff"), ("width", "width"), ("directions", "alpha"), ("tolerance", "tol.hor")];

pub fn variogram(script: &mut Script, &Asked { args, item, target }: &Asked) -> Result<()> {
    let model = subject(args)?;
    if args.get("by").is_some() {
        bail!("gstat does not pool the pairs within groups");
    }
    let coordinates = locate(args, &model)?.coordinates;
    let places = texts(columns(&coordinates)?);
    let formula = match &model.spec.parts {
        _ if is_trend(&model) => script.trend(&model, &model.spec.formula, &coordinates)?,
        parts if in_r(&model).is_ok_and(|in_r| in_r.names_rows) && !parts.has_dependent_rows() => {
            let fit = script.model(&model)?;
            let frame = script.frame(model.data())?;
            script.wrap(&format!(".residual <- residuals({fit}, type = \"pearson\")"));
            script.wrap(&format!(".sites <- na.omit(cbind({frame}[names(.residual), {places}], .residual))"));
            ".residual ~ 1".into()
        }
        _ => bail!("R does not have the residuals that yhat takes of a fit by {}", model.spec.parts.verb()),
    };
    let mut arguments = format!("{formula}, {}", script.sites(&coordinates));
    for (param, in_gstat) in BINNING {
        if let Some(values) = args.read(param, |scope, given| scope.numbers(given))? {
            arguments += &format!(", {in_gstat} = {}", numbers(values.to_vec()));
        }
    }
    if args.flag("robust")? == Some(true) {
        arguments += ", cressie = TRUE";
    }
    let variable = script.keep(target, "binned", &item.object, &format!("gstat::variogram({arguments})"));
    script.print(&variable);
    Ok(())
}

pub fn fit_variogram(script: &mut Script, &Asked { args, item, target }: &Asked) -> Result<()> {
    let Object::Vgm(model) = &item.object else { return Ok(()) };
    let method = args.choice("method")?.unwrap_or("wls");
    let sample = if method == "wls" { script.result(args, "v")? } else { None };
    script.comment("This is the model that yhat arrived at, which later statements use.");
    let variable = script.keep(target, "shape", &item.object, &vgm(model));
    script.print(&variable);
    if let Some(sample) = sample
        && let Object::Variogram(binned) = stored_or_made(args.workspace, args.expr("v")?, args.progress)?.object
    {
        let sse = weighted_sse(model, &binned.bins);
        script.comment("gstat fits its sills and ranges again. It can drift to a larger sum of squares.");
        script.wrap(&format!(".refit <- gstat::fit.variogram({sample}, {variable})"));
        script.print(".refit");
        script.print(&format!("c(gstat = attr(.refit, \"SSErr\"), yhat = {})", number_text(sse)));
    }
    Ok(())
}

pub fn vgm(model: &Vgm) -> String {
    model.structures.iter().fold(String::new(), |earlier, structure| {
        let shape = match structure.shape {
            Shape::Spherical => "\"Sph\"".into(),
            Shape::Exponential => "\"Exp\"".into(),
            Shape::Gaussian => "\"Gau\"".into(),
            Shape::Matern(kappa) => format!("\"Mat\", kappa = {kappa}"),
        };
        let ellipse = (structure.ratio != 1.0)
            .then(|| format!(", anis = {}", numbers([structure.angle.rem_euclid(180.0), structure.ratio])));
        let rest = if earlier.is_empty() {
            format!("nugget = {}", number_text(model.nugget))
        } else {
            format!("add.to = {earlier}")
        };
        let [psill, range] = [structure.psill, structure.range].map(number_text);
        format!("gstat::vgm({psill}, {shape}, range = {range}{}, {rest})", ellipse.unwrap_or_default())
    })
}

pub fn krige(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    kriging(args, |kriging| {
        let trend = kriging.trend;
        let coordinates = &kriging.located.coordinates;
        let arguments = script.kriging_arguments(args, kriging)?;
        let Some((data, frame)) = script.new_rows(args, trend)? else {
            let (grid, _) = kriging.grid(args.progress)?;
            let axes = columns(coordinates)?.into_iter().map(|column| grid_axis(&grid, column));
            script.comment("yhat's map has those cells of this grid that lie among the observations.");
            script.wrap(&format!(".grid <- expand.grid({})", axes.collect::<Result<Vec<_>>>()?.join(", ")));
            let grid = script.placed(".grid", ".grid", coordinates);
            script.wrap(&format!(".kriged <- gstat::krige({arguments}, newdata = {grid}, debug.level = 0)"));
            script.print("summary(as.data.frame(.kriged))");
            return Ok(());
        };
        let needed = trend.predictors().into_iter().map(|column| column.name.as_str()).chain(columns(coordinates)?);
        let frame = script.complete(frame, &data, needed);
        let frame = script.placed(&frame, ".targets", coordinates);
        script.print(&format!("gstat::krige({arguments}, newdata = {frame}, debug.level = 0)"));
        Ok(())
    })
}

/// `x = seq(...)`, through every value that the column has in the kriged cells.
fn grid_axis(grid: &Dataset, column: &str) -> Result<String> {
    let values = grid.find_loaded(column).and_then(|column| column.values.as_numbers());
    let mut places = sorted(values.ok_or_else(|| error!("the map has no `{column}`"))?.to_vec());
    places.dedup();
    let first = places[0];
    let last = places[places.len() - 1];
    let side = places.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min);
    let count = ((last - first) / side).round() + 1.0;
    Ok(format!("{} = seq({first}, {last}, length.out = {count})", name(column)))
}

pub fn krige_cv(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    kriging(args, |kriging| {
        let mut arguments = script.kriging_arguments(args, kriging)?;
        if let Some(folds) = args.folds(None)? {
            let fold_of = assign_folds(kriging.located.sites.len(), folds, args.seed()?);
            script.comment("The folds are those that yhat drew.");
            arguments += &format!(", nfold = {}", numbers(fold_of.into_iter().map(|fold| fold as f64 + 1.0)));
        }
        script.wrap(&format!(".kriged <- gstat::krige.cv({arguments})"));
        script.print(
            "with(as.data.frame(.kriged), c(rmse = sqrt(mean(residual^2)), mean_error = mean(residual), msdr = mean(zscore^2)))",
        );
        Ok(())
    })
}

/// Whether gstat can fit a model from its formula.
fn is_trend(model: &Model) -> bool {
    let has_offset = model.design().is_ok_and(|design| !design.offsets.is_empty());
    model.spec.parts.is_least_squares() && model.spec.weights.is_none() && !has_offset
}

fn columns(coordinates: &Coordinates) -> Result<Vec<&str>> {
    let names: Option<Vec<&str>> = coordinates.axes.iter().map(Expr::as_name).collect();
    names.filter(|names| names.len() == 2).ok_or_else(|| error!("gstat needs two coordinates that are columns"))
}

impl Script<'_> {
    /// Sets `.sites` to the rows that a model has and that have coordinates, and gives R's code for its `formula`.
    fn trend(&mut self, model: &Model, formula: &Expr, coordinates: &Coordinates) -> Result<String> {
        let data = model.data();
        let scope = model.scope(model.data(), self.progress);
        let mut frame = self.frame(data)?;
        if let Some(condition) = subset(model) {
            let condition = self.code(&condition, &scope, &frame)?;
            let chosen = self.fresh(&frame);
            self.wrap(&format!("{chosen} <- subset({frame}, {condition})"));
            frame = chosen;
        }
        let frame = self.complete(frame, data, formula.names().into_iter().chain(columns(coordinates)?));
        let sites = print(&with_levels(data, &frame));
        self.wrap(&format!(".sites <- droplevels({sites})"));
        Ok(print(&self.in_fit(&scope, &frame).translate(formula)?))
    }

    /// The variable with the rows of `frame` as gstat needs them: in degrees, a copy called `copy` that says so.
    fn placed(&mut self, frame: &str, copy: &str, coordinates: &Coordinates) -> String {
        if coordinates.geometry == Geometry::Plane {
            return frame.into();
        }
        if frame != copy {
            self.wrap(&format!("{copy} <- {frame}"));
        }
        self.wrap(&format!("sp::coordinates({copy}) <- {}", print(&coordinates.to_expr())));
        self.wrap(&format!("sp::proj4string({copy}) <- sp::CRS(\"+proj=longlat +datum=WGS84\")"));
        copy.into()
    }

    /// The arguments that give gstat `.sites` and where they lie.
    fn sites(&mut self, coordinates: &Coordinates) -> String {
        match coordinates.geometry {
            Geometry::Plane => format!("{}, .sites", print(&coordinates.to_expr())),
            Geometry::Earth => self.placed(".sites", ".sites", coordinates),
        }
    }

    /// What `krige` and `krige.cv` share.
    fn kriging_arguments(&mut self, args: &Args, kriging: &Kriging) -> Result<String> {
        let trend = kriging.trend;
        let coordinates = &kriging.located.coordinates;
        let has_basis =
            |part: &Expr| matches!(&part.node, Node::Call(name, _) if ["poly", "ns", "bs"].contains(&name.as_str()));
        if !duplicates(&kriging.located.sites).is_empty() {
            bail!("gstat does not krige from rows that share a location");
        }
        if !is_trend(trend) || trend.spec.formula.any(&has_basis) {
            bail!("gstat does not carry an offset, poly() or ns() over to other rows");
        }
        if coordinates.geometry == Geometry::Earth
            && kriging.model.structures.iter().any(|structure| structure.ratio != 1.0)
        {
            bail!("gstat has no anisotropy on the earth");
        }
        let model = self.result(args, "model")?.unwrap_or_else(|| vgm(kriging.model));
        let formula = self.trend(trend, &frozen(trend, self.progress), coordinates)?;
        let nmax = kriging.nmax.map(|nmax| format!(", nmax = {nmax}")).unwrap_or_default();
        Ok(format!("{formula}, {}, model = {model}{nmax}", self.sites(coordinates)))
    }

    /// The variable with the variogram or the variogram model that is given as `param`, if R has it or can make it.
    fn result(&mut self, args: &Args, param: &str) -> Result<Option<String>> {
        let Some(given) = args.get(param) else { return Ok(None) };
        let workspace = args.workspace;
        let item = stored_or_made(args.workspace, given, self.progress)?;
        if let Some(verb) = workspace.verbs.of(given) {
            let inner = Args::new(verb, given, workspace.data().cloned(), workspace, self.progress)?;
            self.way_to_repeat(&inner)
                .map_or(Ok(()), |repeat| repeat(self, &Asked { args: &inner, item: &item, target: None }))?;
        }
        // Of a spatial fit, only the covariance is meant.
        Ok(self.holding(&item.object).filter(|_| !item.object.is_fit()))
    }
}
