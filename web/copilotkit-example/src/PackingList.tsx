import { useAgent } from "@copilotkit/react-core/v2";

type Item = { name: string; packed: boolean };

/** Shared state. An edit stays in the page until the next message takes it to the agent. */
export function PackingList() {
  const { agent } = useAgent();
  const items: Item[] = agent.state?.items ?? [];
  const save = (next: Item[]) => agent.setState({ ...agent.state, items: next });

  function add(form: FormData) {
    const name = String(form.get("name")).trim();
    if (name && !items.some((item) => item.name === name)) {
      save([...items, { name, packed: false }]);
    }
  }

  return (
    <aside aria-label="Packing list">
      <h2>Packing list</h2>
      <fieldset disabled={agent.isRunning}>
        {items.map((item, index) => (
          <label key={item.name}>
            <input
              type="checkbox"
              checked={item.packed}
              onChange={() => save(items.with(index, { ...item, packed: !item.packed }))}
            />
            <span>{item.name}</span>
          </label>
        ))}
        <form action={add}>
          <input name="name" aria-label="New item" placeholder="Add an item" autoComplete="off" />
        </form>
      </fieldset>
    </aside>
  );
}
