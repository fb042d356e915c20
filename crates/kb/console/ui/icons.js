// Line icons, each one path on a grid of 20.

const SVG = "http://www.w3.org/2000/svg";
const RING = "M10 2.5a7.5 7.5 0 1 0 0 15 7.5 7.5 0 0 0 0-15z";
const PATHS = {
  alert: `${RING}M10 6.25v4.25M10 13.5v.1`,
  check: "M4.5 10.5l3.5 3.5 7.5-8",
  close: "M5 5l10 10M15 5L5 15",
  collection: "M10 2.75l7.5 3.75L10 10.25 2.5 6.5zM2.5 10L10 13.75 17.5 10M2.5 13.5L10 17.25l7.5-3.75",
  copy: "M7.5 7.5h9v9h-9zM12.5 4.5v-1h-9v9h1",
  document: "M5 2.5h6.5L15.5 6.5v11H5zM11.25 2.5v4.25h4.25M7.75 10.75h5M7.75 13.75h5",
  info: `${RING}M10 9.5v4.25M10 6.5v.1`,
  key: "M6.5 10a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM9 11l7.5-7.5M14 6l2.5 2.5M11.75 8.25l1.75 1.75",
  leave: "M8 3.5H4v13h4M13 6.5l3.5 3.5-3.5 3.5M16.5 10H8",
  lock: "M4.5 9h11v8h-11zM7 9V6a3 3 0 0 1 6 0v3M10 12.25v1.5",
  moon: "M16.5 11.75A7 7 0 1 1 8.25 3.5a6 6 0 0 0 8.25 8.25z",
  place: "M7.5 2.5h5v4.5h-5zM2.5 13h5v4.5h-5zM12.5 13h5v4.5h-5zM10 7v3M5 13v-3h10v3",
  search: "M8.75 3a5.75 5.75 0 1 0 0 11.5 5.75 5.75 0 0 0 0-11.5zM13 13l4 4",
  trash: "M3.5 5.5h13M7.5 5.5v-2.5h5v2.5M5.25 5.5L6 17h8l.75-11.5M8.5 9v4.5M11.5 9v4.5",
  upload: "M10 13V3.5M6.25 7L10 3.25 13.75 7M3.5 13v3.5h13V13",
};

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 20 20");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
