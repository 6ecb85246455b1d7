// Builds elements. Text from the cluster reaches the page only as text nodes and attribute values.
export const $ = id => document.getElementById(id);
export const narrow = matchMedia("(max-width: 640px)");

function filled(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  for (const child of children.flat(2)) if (child) node.append(child);
  return node;
}

export const make = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) => filled(document.createElementNS($("chart").namespaceURI, tag), attributes, children);
export const none = words => make("p", {class: "none"}, words);
export const row = (cells, attributes = {}) => make("tr", attributes, cells.map(cell => make("td", {}, cell)));

// Changes only what differs, so that a selection, the focus and an opened <details> outlast a redraw.
export function put(parent, ...children) {
  const wanted = [...filled(document.createDocumentFragment(), {}, children).childNodes];
  wanted.forEach((node, number) => {
    const old = parent.childNodes[number];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName || old.dataset?.key !== node.dataset?.key) old.replaceWith(node);
    else if (!old.isEqualNode(node)) patch(old, node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function patch(old, node) {
  if (old.nodeType === Node.TEXT_NODE) {
    old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (name !== "open" && !node.hasAttribute(name)) old.removeAttribute(name);
  for (const {name, value} of node.attributes) if (name !== "open") old.setAttribute(name, value);
  put(old, [...node.childNodes]);
}

export function table(id, header, rows, otherwise) {
  const head = make("tr", {}, header.map(title => make("th", {}, title)));
  put($(id), rows.length ? [head, rows] : make("tr", {}, make("td", {class: "none"}, otherwise)));
}
