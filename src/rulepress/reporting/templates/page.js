
const data = {{ data | tojson }};
{% include "common.js" %}

{% include "states.js" %}

{% include "policy_map.js" %}

{% include "detail.js" %}

{% include "listing.js" %}

{% include "disagreements.js" %}

showState(data.listing.initialState);
