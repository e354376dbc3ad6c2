import { use } from "react";
import { Directory } from "../shell/session";

export function Welcome({ chosen, onChoose }: { chosen?: string; onChoose(name: string): void }) {
  return (
    <fieldset className="welcome">
      <legend>
        <h2>Choose an agent</h2>
        <p className="muted">
          Its run lives on the server, so you can reload or leave at any point.
        </p>
      </legend>
      {use(Directory).agents.map(({ name, description }) => (
        <label className="card" key={name}>
          <input
            className="cover"
            type="radio"
            name="agent"
            checked={name === chosen}
            onChange={() => onChoose(name)}
          />
          <h3 className="clip">{name}</h3>
          {description && <p className="muted">{description}</p>}
        </label>
      ))}
    </fieldset>
  );
}
