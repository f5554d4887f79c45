//! Maps, coordinates and the live variogram, by keys.

use insta::assert_snapshot;
use proptest::prelude::*;
use proptest::sample::select;
use yhat::testing::{Charset, Config, TestScreen};

use crate::screen::{ran, shows};
use crate::support::seeded;

const ZINC: &str = "c j c j j j j y t l";
const YIELD: &str = "j x j y j c j c";

fn meuse(charset: Charset) -> TestScreen {
    TestScreen::new(&[r#"dataset("meuse")"#], Config::built_in().unwrap(), charset, (80, 24))
}

fn wheat() -> TestScreen {
    TestScreen::open("wheat2", 80, 24)
}

#[test]
fn the_variogram_and_the_kriged_map_read_in_ascii() {
    let mut screen = meuse(Charset::Ascii);
    let variogram = screen.press(ZINC).press("3 v v").text();
    // gstat's fit, and its krige.cv.
    shows(&mut screen, &["spherical", "nugget 0.0507", "psill 0.591", "range 897", "RMSE 0.3918"]);
    let maps = screen.press("K").text();
    assert!(maps.is_ascii() && variogram.is_ascii());
    assert_snapshot!("geostatistics", variogram + &maps);
}

#[test]
fn nudges_are_journalled_only_when_kept() {
    for send in [TestScreen::press, TestScreen::type_ahead] {
        let mut screen = meuse(Charset::Unicode);
        send(&mut screen, &format!("{ZINC} 3 v v + + - j j -"));
        shows(&mut screen, &["range 942", "‹ratio 0.95›", "from the fit", "135°"]);
        assert_eq!(screen.journal().len(), 1);
        let journal = send(&mut screen, "+ d Enter").journal();
        assert_eq!(journal[1], "m1 = lm(log(zinc) ~ 1)");
        assert!(journal[2].starts_with("v1 = fit_variogram(variogram(m1, coords = ~ x + y), model = vgm("));
        assert!(journal[2].contains("range = 941.9") && journal[2].ends_with(r#"method = "fixed")"#));
        shows(screen.press("f"), &["range 897"]);
    }
}

#[test]
fn coordinates_add_views_and_a_check_and_outlast_a_fit() {
    let mut screen = wheat();
    assert!(!screen.press("j x j y 3 [").text().contains("spatial correlation"));
    screen.press("1 j c j c").run("lm(yield ~ variety + factor(Block))");
    shows(screen.press("3"), &["! spatial correlation"]);
    shows(screen.press("]"), &["‹Variogram›"]);
    assert!(!screen.press("1 c 3").text().contains("Variogram"));
    shows(wheat().press("j c"), &["must be a number"]);
}

#[test]
fn the_cursor_walks_over_a_map_but_not_over_counts_of_pairs() {
    let mut screen = wheat();
    // The largest residual of lm(yield ~ variety), by R.
    shows(screen.press(YIELD).press("3 v m n"), &["row 184", "◆", "latitude"]);
    ran(screen.press("X"), "m2 = exclude(m1, 184)");
    shows(screen.press("[ n"), &["Nothing here stands for one row"]);
}

#[test]
fn a_map_keeps_true_proportions_and_averages_what_shares_a_cell() {
    let mut screen = meuse(Charset::Ascii);
    screen.run("data.frame(x = c(1, 2, 1, 2, 2), y = c(1, 1, 2, 2, 2), z = c(0, 10, 0, 1, 9))");
    let text = screen.run("map(z, coords = ~ x + y)").text();
    let tile: Vec<&str> = text.lines().filter(|line| line.contains("ooo")).collect();
    let width = tile[0].split(|symbol| symbol != 'o').map(str::len).max();
    assert_eq!(width, Some(2 * tile.len()), "{text}");
}

#[test]
fn a_spatial_fit_shows_its_own_covariance_and_kriges_by_it() {
    let mut screen = meuse(Charset::Unicode);
    screen.run("spatial(log(zinc) ~ sqrt(dist), coords = ~ x + y)");
    // The range of nlme::gls.
    shows(screen.press("3 v v"), &["raw residuals", "fitted covariance", "range 193"]);
    let mut wide = TestScreen::open("meuse", 160, 48);
    wide.run("spatial(log(zinc) ~ sqrt(dist), coords = ~ x + y)");
    shows(wide.press("3 v v"), &["raw residuals", "decorrelated residuals"]);
    screen.run("spatial(log(zinc) ~ 1, coords = ~ x + y, model = 'spherical')");
    shows(screen.press("3 v v K"), &["Kriged log(zinc)", "median"]);
}

#[test]
fn a_map_kriged_on_a_grid_has_no_blank_stripes() {
    let folder = tempfile::tempdir().unwrap();
    let even = "x = 178600 + (k %% 30) * 2800 / 29, y = 329700 + (k %/% 30) * 3900 / 29";
    let uneven = "x = 178600 + (k %% 30)^2 * 3, y = round(329700 + (k %/% 30)^1.5 * 25)";
    for (grid, width) in [(even, "113"), (even, "80"), (uneven, "113")] {
        let grid = format!("grid = mutate({grid})");
        let krige = "krige(log(zinc) ~ 1, coords = ~ x + y, data = meuse, newdata = grid)";
        let statements = ["meuse", "--width", width, "data.frame(k = 0:899)", &grid, krige];
        let output = crate::support::binary(folder.path()).args(statements).output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        // A full row of a map is one word. The legend beside it is two cells wide.
        let maps = text.lines().flat_map(|line| line.split(['│', '┤']).skip(1));
        let is_tiles = |word: &&str| word.chars().all(|symbol| "·░▒▓█".contains(symbol)) && word.chars().count() > 2;
        let pieces: Vec<usize> = maps.map(|row| row.split(' ').filter(is_tiles).count()).collect();
        assert!(pieces.iter().sum::<usize>() > 20 && pieces.iter().all(|&count| count <= 1), "{text}");
    }
}

#[test]
fn ten_keys_rank_a_trial() {
    for send in [TestScreen::press, TestScreen::type_ahead] {
        let mut screen = wheat();
        send(&mut screen, &format!("{YIELD} m F Enter 2"));
        ran(&screen, "m1 = field(yield ~ variety, coords = ~ longitude + latitude, model = \"ar1\")");
        assert!(screen.text().lines().any(|line| line.contains('▸') && line.contains("BUCKSKIN")), "{}", screen.text());
        shows(screen.press("["), &["‹Variances›", "nugget"]);
        shows(screen.press("3"), &["Observed yield", "Location", "j k more maps"]);
        assert!(!screen.press("j").text().contains("Observed yield"));
        shows(screen.resize(160, 48), &["Observed yield", "Location", "Residual "]);
        shows(screen.press("]"), &["BUCKSKIN", "raw mean"]);
    }
}

#[test]
fn groups_and_coordinates_mean_what_the_kind_takes() {
    const PLACES: &str = "coords = ~ longitude + latitude";
    for (keys, call) in [
        ("b j j y m m", "lmer(yield ~ (1 | Block))".into()),
        ("b j b j y j x m m m M", r#"lmer(yield ~ latitude + (1 | Block) + (1 | variety), method = "ML")"#.into()),
        ("b j j y j c j c m K", format!("spatial(yield ~ 1, {PLACES}, by = Block)")),
    ] {
        ran(wheat().press(keys).press("Enter"), &format!("m1 = {call}"));
    }
    shows(wheat().press("j j y m m"), &["needs groups"]);
    shows(wheat().press("j x j y m F"), &["needs two coordinates"]);
    let mut screen = wheat();
    screen.run("lmer(yield ~ latitude + (1 | Block))").press("G x Enter");
    ran(&screen, "m2 = lmer(yield ~ latitude + longitude + (1 | Block))");
}

#[test]
fn the_columns_of_a_typed_random_term_have_their_roles() {
    const SLOPES: &str = "(1 + latitude | Block)";
    for (keys, formula) in [
        ("G x", format!("latitude + longitude + {SLOPES}")),
        ("G * k", format!("latitude * longitude + {SLOPES}")),
        ("G k t l", "log(latitude) + (1 + log(latitude) | Block)".into()),
        ("G k x", "(1 | Block)".into()),
        ("b j b", "latitude + (1 | variety)".into()),
    ] {
        let mut screen = wheat();
        shows(screen.run(&format!("lmer(yield ~ latitude + {SLOPES})")), &["b Block", "x latitude"]);
        assert_eq!(screen.press(keys).text().lines().nth(22).unwrap(), format!(" draft lmer(yield ~ {formula})"));
    }
    shows(wheat().run("lm(yield ~ (I(Block == 1 | Block == 2)))"), &["x Block"]);
}

#[test]
fn the_form_predicts_for_a_group_or_a_place() {
    let mut screen = wheat();
    // lme4's predictions, without the random part and with that of block 4.
    shows(screen.run("lmer(yield ~ (1 | Block))").press("2 p"), &["Block  any", "25.53", "average"]);
    shows(screen.press("4"), &["21.66"]);
    shows(screen.press("Delete"), &["25.53"]);
    // Without a nugget, kriging gives back what was observed in row 1.
    screen.press("Enter").run("spatial(yield ~ 1, coords = ~ longitude + latitude, nugget = FALSE)");
    shows(screen.press("p"), &["trend alone"]);
    shows(screen.press("19.2 Down 4.3"), &["yield  29.25"]);
    screen.press("Enter").run("mutate(entry = as.numeric(factor(variety)))");
    shows(screen.run("field(yield ~ entry, coords = ~ longitude + latitude)").press("p"), &["level 1 of 56", "95% CI"]);
}

#[test]
fn a_mixed_or_spatial_draft_waits_only_if_it_would_take_seconds() {
    let data = "data.frame(y = sin(1:30000), a = 1:30000 %% 2000, b = 1:30000 %% 1999)";
    let open = || TestScreen::new(&[data], Config::built_in().unwrap(), Charset::Unicode, (120, 36));
    shows(open().press("m m y j b"), &["draft lmer  Enter keeps it"]);
    shows(open().press("m m j b j b g y"), &["A mixed fit of 30000 rows"]);
    shows(open().press("m K j c j c g y"), &["A spatial fit of 30000 rows"]);
}

#[test]
fn correlated_residuals_are_remedied_by_a_spatial_fit() {
    let mut screen = wheat();
    ran(screen.press(YIELD).press("3 r"), r#"m2 = update(m1, fit = "spatial", coords = ~ longitude + latitude)"#);
}

#[test]
fn a_layout_is_drawn_with_its_entries() {
    let mut screen = wheat();
    screen.run(
        r#"layout(c("ash", "elm", "oak"), rows = 3, columns = 4, model = vgm("exponential", 1, 2, 0.3), seed = 1)"#,
    );
    let text = screen.text();
    assert!(
        text.lines().filter(|line| line.contains('┤')).any(|line| line.contains("ash") || line.contains("elm")),
        "{text}"
    );
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn no_keys_or_size_break_the_spatial_views(
        keys in prop::collection::vec(select(vec!["+", "-", "j", "k", "d", "f", "K", "Enter", "Esc", "]", "[", "n", "u", "z"]), 12),
        width in 1..130_u16,
        height in 1..40_u16,
    ) {
        let mut screen = wheat();
        screen.press(YIELD).press("3 v v").resize(width, height).press(&keys.join(" "));
        prop_assert!(!screen.has_quit());
    }
}
