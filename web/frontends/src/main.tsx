import type { ComponentType } from "react";
import { createRoot } from "react-dom/client";
import { page } from "./address";
import "./styles.css";

const pages = import.meta.glob<ComponentType>("./pages/*.tsx", { import: "Page" });

function Menu() {
  const names = Object.keys(pages).map((path) => path.slice("./pages/".length, -".tsx".length));
  return (
    <ul>
      {names.map((name) => (
        <li key={name}>
          <a href={`?page=${name}`}>{name}</a>
        </li>
      ))}
    </ul>
  );
}

const Page = (await pages[`./pages/${page}.tsx`]?.()) ?? Menu;
createRoot(document.getElementById("root") as HTMLElement).render(<Page />);
