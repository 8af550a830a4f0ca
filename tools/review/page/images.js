// Pictures before and after. In an <img>, a browser runs no script of an SVG and loads nothing.
import { append, h } from "dom.js";
import { size } from "format.js";
import { remark } from "widgets.js";

/**
 * @param {Side | null | undefined} side
 * @param {string} title
 * @param {string} className
 */
function makeFigure(side, title, className) {
  if (!side?.image) return null;

  const caption = h("figcaption", {}, h("b", { className }, title), ` ${size(side.size)}`);
  const image = h("img", { src: side.image, alt: title, draggable: false });

  image.onload = () => append(caption, `, ${image.naturalWidth} × ${image.naturalHeight}`);
  image.onerror = () => image.replaceWith(remark("The browser cannot read it as an image."));
  return h("figure", {}, caption, image);
}

/**
 * @param {Side | null | undefined} old
 * @param {Side | null | undefined} now
 * @param {Titles} [titles]
 */
export function makeImages(old, now, titles) {
  const figures = titles ? [makeFigure(old, titles[0], ""), makeFigure(now, titles[1], "")]
    : [makeFigure(old, "Before", "deleted"), makeFigure(now, "After", "added")];

  return figures.some(Boolean) && h("div.images", {}, figures);
}
