// The part of the address after #: NAME, NAME/VIEW, or /new for a model that is yet to be made.

export function address() {
  const [name, view] = location.hash.slice(1).split("/");
  return { name: new URLSearchParams(`name=${name}`).get("name"), view: view || "overview" };
}

export const linkTo = (name, view = "overview") => (view === "overview" ? `#${name}` : `#${name}/${view}`);
